"""Jobs that do some of their work as a module is imported."""

import pytest

from pytest_memtrack.engine.answer import Status

MiB = 2**20
MODEL = "import torch\nmodel = torch.nn.Linear(1024, 1024, bias=False).cuda()\n"
STEP = "model(torch.ones(1, 1024, device='cuda')).sum().backward()\n"


def categories(answer):
    return [verdict.measurement.devices["cuda:0"].categories for verdict in answer.result.verdicts]


@pytest.mark.parametrize(
    "files",
    [
        {"job.py": f"import torch\nfrom built import model\n{STEP}", "built.py": MODEL},
        {"job.py": "import outer", "outer.py": "import built", "built.py": MODEL + STEP},
    ],
)
def test_a_module_of_the_program_can_use_the_gpu(command, files):
    answer, output = command("job.py", files)
    assert answer.status == Status.FITS and "again" not in output, output
    assert [(each["parameter"], each["gradient"]) for each in categories(answer)] == [(4 * MiB, 4 * MiB)]


@pytest.mark.parametrize(
    "built", [MODEL, "try:\n    from eager import model\nexcept RuntimeError:\n    model = None"]
)
def test_so_can_an_installed_package(command, tmp_path, built):
    (tmp_path / "site-packages").mkdir()
    files = {
        "job.py": f"import sys, torch\nsys.path.append('site-packages')\nfrom built import model\n{STEP}",
        "site-packages/built.py": built,
        "site-packages/eager.py": MODEL,
    }
    answer, output = command("job.py", files)
    assert answer.status == Status.FITS and "again, since importing built" in output, output
    assert categories(answer)[0]["parameter"] == 4 * MiB


def test_a_library_that_such_a_module_imports_is_adapted_before_it_goes_on(command):
    """The real safetensors would read the memory of a tensor that has none."""
    built = MODEL + "from safetensors.torch import save, load\nprint(load(save(model.state_dict())).keys())"
    answer, output = command("job.py", {"job.py": "import built", "built.py": built})
    assert answer.status == Status.FITS and "['weight']" in output, output
