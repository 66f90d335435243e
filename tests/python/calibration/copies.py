"""Where TMA, `ldmatrix` and `stmatrix` put each byte."""

from itertools import product

from .case import Case, from_shared, load, registers, store, to_shared

IMAGE_BYTES = 4096


def matrices():
    for count, transposed in product([1, 2, 4], ["", ".trans"]):
        form = f"sync.aligned.m8n8.x{count}{transposed}.shared.b16"
        held = registers("a", count)
        start = f"{to_shared(2048, 32)} mad.lo.u32 %place, %thread, 48, %shared;"
        loads = f".reg .b32 %a<{count}>; ldmatrix.{form} {held}, [%place]; {store('a', count)}"
        stores = f"""mad.wide.u32 %at, %index, 16, %in; {load("a", count, 32, 2048)}
          stmatrix.{form} [%place], {held}; {from_shared(2048)}"""
        for name, body, size in [("ld", loads, 128 * count), ("st", stores, 2048)]:
            name += f"matrix.x{count}{transposed}"
            yield Case(name, start + body, lambda random: random.bits(320), size)


def box_copy(element_bytes, swizzle, offset, stores):
    """A box of 2 planes of 9 rows, which hangs over the end of every axis but the first."""
    columns = (swizzle or 48) // element_bytes
    corner = f"[%map, {{{144 // element_bytes}, 4, 1}}]"
    if stores:
        copy = f"""@%q cp.async.bulk.tensor.3d.global.shared::cta.bulk_group
            {corner}, [%shared+{offset}];
          cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    else:
        barrier = f"[%shared+{IMAGE_BYTES}]"
        copy = f"""@%q mbarrier.init.shared.b64 {barrier}, 1; fence.proxy.async; bar.sync 0;
          @%q mbarrier.arrive.expect_tx.shared.b64 _, {barrier}, {18 * columns * element_bytes};
          @%q cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes
            [%shared+{offset}], {corner}, {barrier};
          wait: mbarrier.try_wait.parity.shared.b64 %p, {barrier}, 0; @!%p bra wait;
          {from_shared(IMAGE_BYTES)}"""
    pitch = 144 + columns * element_bytes - 16

    def make_input(random):
        return random.bits(3 * 11 * pitch // 8).view(f"u{element_bytes}").reshape(3, 11, -1)

    name = f"tma.{'store' if stores else 'load'}.b{8 * element_bytes},swizzle-{swizzle},at-{offset}"
    body = f"{to_shared(IMAGE_BYTES, 32)} setp.eq.u32 %q, %thread, 0; {copy}"
    return Case(name, body, make_input, IMAGE_BYTES, 1, 32, (2, 9, columns), swizzle, stores)


def cases():
    forms = [(1, 0, False), (2, 0, False), (4, 384, False), (2, 0, True), (8, 384, True)]
    boxes = product([0, 32, 64, 128], forms)
    return [*matrices(), *(box_copy(size, swizzle, *rest) for swizzle, (size, *rest) in boxes)]
