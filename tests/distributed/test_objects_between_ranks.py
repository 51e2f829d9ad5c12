"""A fake rank that waits for an object has the sender played for it."""

from .processes import reports_by_name


def test_an_object_comes_from_the_rank_that_sends_it(pytester):
    pytester.makepyfile("""
        import pytest, torch, torch.distributed as dist

        pytestmark = pytest.mark.mem_distributed(3, rank=2)

        def receive(source):
            torch.ones(1)
            dist.recv_object_list(box := [None], src=source)
            return box[0]

        def test_relay():
            rank = dist.get_rank()
            route = [*(receive(rank - 1) if rank else ()), rank]
            if rank < 2:
                dist.send_object_list([route], dst=rank + 1)
            assert route == [0, 1, 2]

        def test_silent():
            dist.get_rank() == 0 or receive(0)

        def test_broken():
            assert dist.get_rank(), "no data here"
            receive(0)

        def test_deadlock():
            receive(2 - dist.get_rank())
    """)
    result = pytester.runpytest()
    result.assert_outcomes(passed=1, failed=3)
    reports = reports_by_name(result)
    for name, text in {"silent": "never sent", "broken": "no data here", "deadlock": "would hang"}.items():
        assert "waits for an object from rank" in reports[f"test_{name}"].longreprtext
        assert text in reports[f"test_{name}"].longreprtext
