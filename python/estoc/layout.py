"""The algebra of layouts, with pictures and bank conflicts.

Each function takes a Layout, its text, or an integer n that stands for "n:1". It gives the right
answer or raises estoc.Error.
"""

from estoc._native.layout import (
    Layout,
    Picture,
    bank_conflicts,
    blocked_product,
    coalesce,
    complement,
    compose,
    concatenate,
    distribute,
    divide,
    flatten,
    inverse,
    left_inverse,
    partition,
    picture,
    product,
    raked_product,
    right_inverse,
    swizzle,
    thread_value_picture,
    thread_values,
    zipped_divide,
)

__all__ = [
    "Layout",
    "Picture",
    "bank_conflicts",
    "blocked_product",
    "coalesce",
    "complement",
    "compose",
    "concatenate",
    "distribute",
    "divide",
    "flatten",
    "inverse",
    "left_inverse",
    "partition",
    "picture",
    "product",
    "raked_product",
    "right_inverse",
    "swizzle",
    "thread_value_picture",
    "thread_values",
    "zipped_divide",
]
