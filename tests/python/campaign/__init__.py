"""Random problems of every operation, each made from one seed and checked between guard zones.

To run some seeds, or one that failed, from `tests/python`:

    python -m campaign 1004217
    python -m campaign 0 20000 --variants 4
"""

from campaign import composites, products, routines
from campaign.draw import SEEDS_OF_A_FORM, Draw

# Each family, and how many forms it has in a round.
SHARES = {
    products.gemm: 5,
    products.tiny_batch: 1,
    products.short_k: 1,
    products.blas: 4,
    composites.epilogue: 2,
    composites.grouped: 3,
    composites.eight_bits: 3,
    composites.packed_weights: 2,
    composites.sparse_weights: 1,
    routines.solver: 5,
    routines.convolution: 4,
    routines.attention: 2,
}
ROUND = [(family, place) for family, share in SHARES.items() for place in range(share)]


def family_of(form):
    return ROUND[form % len(ROUND)][0]


def check(seed):
    rounds, index = divmod(seed // SEEDS_OF_A_FORM, len(ROUND))
    family, place = ROUND[index]
    draw = Draw(seed, turn=rounds * SHARES[family] + place)
    try:
        family(draw)
    except Exception as error:
        raise AssertionError(f"seed {seed}, {family.__name__}: {draw}\n{error}") from error
