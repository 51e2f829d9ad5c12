import re


def test_four_bytes_a_step_beside_a_large_model(project):
    failure = project.catches("""
        @pytest.mark.mem_no_leak
        def test_loop():
            model, history = nn.Linear(2048, 2048), []
            optimizer = torch.optim.SGD(model.parameters())
            for _ in range(6):
                loss = model(torch.ones(1, 2048)).sum()  # cause
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
                history.append(loss.detach() if BAD else loss.item())
    """)
    (finding,) = failure.findings
    assert (finding["kind"], finding["actual"], finding["category"]) == ("leak", 4, "activation")
    assert f"{finding['file']}:{finding['line']}" == failure.cause
    assert re.search(rf"4 B +activation +{failure.cause}", failure.message)


def test_a_hook_that_keeps_activations_names_its_module(project):
    failure = project.catches("""
        @pytest.mark.mem_no_leak(limit="1KiB")
        def test_loop(memtrack):
            model, kept = GPT(layers=2), []
            if BAD:
                model.blocks[1].mlp.up.register_forward_hook(lambda _, __, out: kept.append(out.detach()))
            for _ in range(7):
                model(torch.randint(256, (2, 8))).backward()
                memtrack.step()
    """)
    assert (failure.culprit["module"], failure.culprit["actual"]) == ("GPT.blocks.1.mlp.up", 2 * 8 * 256 * 4)
    assert "hidden = self.up(x)" in failure.message


def test_lazy_state_and_gradient_accumulation_do_not_fire(project):
    result = project.run("""
        @pytest.mark.mem_no_leak
        @pytest.mark.parametrize("accumulate", [1, 2, 3])
        @pytest.mark.parametrize("steps_are", ["optimizer steps", "micro-batches"])
        def test_loop(memtrack, accumulate, steps_are):
            model = GPT(layers=1)
            optimizer = torch.optim.Adam(model.parameters())
            for batch in range(1, 6 * accumulate + 1):
                model(torch.randint(256, (1, 4))).backward()
                if batch % accumulate == 0:
                    optimizer.step()
                    optimizer.zero_grad()
                if steps_are == "micro-batches":
                    memtrack.step()
    """)
    result.assert_outcomes(passed=6)


def test_a_net_region_budget_says_what_is_still_held(project):
    failure = project.catches("""
        @pytest.mark.mem_budget("0B", region="save", metric="net")
        def test_save(memtrack):
            model = nn.Linear(64, 64, bias=False)
            with memtrack.region("save"):
                copy = model.weight.detach().clone()  # cause
                if not BAD:
                    del copy
    """)
    assert "region 'save' net is 16.00 KiB" in failure.headline
    assert re.search(rf"still held at its end\n +16\.00 KiB +other +{failure.cause}", failure.message)


def test_too_few_steps_fail_and_say_what_was_counted(project):
    result = project.run("""
        @pytest.mark.mem_no_leak
        def test_loop():
            model = nn.Linear(2, 2)
            for _ in range(5):
                model(torch.ones(2))
    """)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*needs 6 steps*ran 5 (counting calls of the root module)*"])
