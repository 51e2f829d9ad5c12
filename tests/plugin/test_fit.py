import pytest

SUITE = """
    @pytest.mark.parametrize("batch", [4])
    @pytest.mark.mem_budget(1000 + 37 * 300 + 299)
    def test_step(batch):
        fixed = hold(1000)
        hold(batch * 300)

    def test_other(memtrack): hold(1)
"""


def test_the_largest_value_that_fits_a_budget(project):
    project.write(SUITE)
    project.baseline().parent.mkdir()
    project.baseline().write_text("not: [a baseline")
    result = project.run("--memtrack-fit=batch")
    result.assert_outcomes(passed=1, deselected=1)
    assert result.tests["test_step[4]"]["fit"] == {"name": "batch", "largest": 37}
    assert result.peaks == {"test_step[4]": 1000 + 37 * 300}
    result.stdout.fnmatch_lines(
        ["  batch=4: fits, *", "  batch=38: does not fit, *(1 B over)", "*fits is 37.*"]
    )
    assert project.baseline().read_text() == "not: [a baseline"


def test_a_simulated_card(project):
    project.configure(memtrack_gpus="Small = 8GiB, 8.0, context=1GiB")
    project.write("""
        @pytest.mark.mem_simulate("cuda", gpu="Small")
        def test_step(batch=1000): torch.empty(batch, 2**27, dtype=torch.uint8, device="cuda")
    """)
    result = project.run("--memtrack-fit=batch")
    assert result.tests["test_step"]["fit"]["largest"] == (8 - 1) * 8


def test_nothing_fits_and_other_ways_to_fail(project):
    project.write("""
        @pytest.mark.mem_budget(100)
        def test_none(batch=8): hold(1000 + batch)

        @pytest.mark.mem_budget(1000)
        def test_raises(batch=1): hold(batch); assert batch < 5, "too many"

        def test_no_limit(memtrack, batch=1): hold(batch)

        @pytest.mark.mem_budget("1MiB")
        def test_no_batch(batch=1):
            model = torch.nn.Linear(2, 2)
            for x in torch.utils.data.DataLoader(torch.ones(4, 2), batch, drop_last=True):
                model(x)
    """)
    result = project.run("--memtrack-fit=batch")
    result.assert_outcomes(failed=4)
    assert "batch=8 ran no forward pass, though batch=1 did" in result.tests["test_no_batch"]["message"]
    assert result.tests["test_none"]["fit"] == {"name": "batch", "largest": None}
    assert result.tests["test_none"]["message"].startswith("Nothing fits: even batch=1 needs 1001 B")
    assert "fit" not in result.tests["test_raises"] and "too many" in result.text
    assert "nothing to fit batch to" in result.tests["test_no_limit"]["message"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--memtrack-fit=bacth"], "no selected test has an integer parameter 'bacth'; choose from batch"),
        (["--memtrack-fit=batch", "--memtrack-update-baselines"], "cannot be used with"),
    ],
)
def test_a_mistake_is_a_usage_error(project, arguments, words):
    project.write(SUITE)
    result = project.run(*arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert words in result.text
