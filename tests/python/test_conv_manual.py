"""The Python in the manual's page on convolution does what the page says."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

MANUAL = (Path(__file__).parents[2] / "docs/convolution.md").read_text()


@pytest.mark.full
def test_the_examples_agree_with_pytorch():
    torch.manual_seed(0)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", MANUAL, re.S)), names)
    page = SimpleNamespace(
        **{name: one.double() for name, one in names.items() if torch.is_tensor(one)}
    )
    x, w = page.x.requires_grad_(), page.w.requires_grad_()
    y = torch.conv2d(x, w, padding=1)
    y.backward(page.dy)
    expected = {
        "y": torch.relu(y + page.bias[:, None, None]),
        "dx": x.grad,
        "dw": 2 * w.grad,
        "doubled": torch.conv_transpose2d(x, w, page.bias, 2, padding=1, output_padding=1),
        "z": torch.conv2d(page.q / 8, page.filters / 16, padding=1),
        "raw": y,
        "sums": y.sum((0, 2, 3)),
        "squares": y.square().sum((0, 2, 3)),
        "plain": y,
    }
    for name, right in expected.items():
        # dw is rounded twice.
        torch.testing.assert_close(getattr(page, name), right, rtol=2**-7, atol=0.01, msg=name)
