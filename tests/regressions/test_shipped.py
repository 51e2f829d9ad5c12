"""Regressions that real projects shipped, each rebuilt on a tiny model."""

import re

import pytest

FLOAT = 4


def test_logits_stay_referenced_through_backward(project):
    """pytorch/torchtitan#391"""
    failure = project.catches("""
        class LM(nn.Module):
            def __init__(self):
                super().__init__()
                self.tokens = nn.Embedding(2048, 16)
                self.head = nn.Linear(16, 2048)

            def forward(self, ids):
                hidden = self.tokens(ids)
                return self.head(hidden)  # cause

        @pytest.mark.memtrack
        def test_step():
            ids = torch.randint(2048, (256,))
            logits = LM()(ids)
            loss = F.cross_entropy(logits, ids)
            if not BAD:
                del logits
            loss.backward()
    """)
    assert failure.growth("peak") == 256 * 2048 * FLOAT
    assert "peak (in backward)" in failure.message
    assert failure.headline.endswith("with 2.00 MiB more activation memory at the peak")
    assert "look for 2.00 MiB of activations that live longer" in failure.message
    first_line = failure.message.partition("Live at")[2].splitlines()[2]
    assert re.search(rf"2\.00 MiB +activation +{failure.cause} +LM\.head \(its function grew", first_line)


@pytest.mark.parametrize(
    ("change", "category", "hint"),
    [("keep", "gradient", "set_to_none=False"), ("amsgrad", "optimizer", "more optimizer state")],
)
def test_the_category_that_grew_at_the_peak_is_named(project, change, category, hint):
    failure = project.catches(f"""
        @pytest.mark.memtrack
        def test_step():
            change = BAD and {change!r}
            model = nn.Linear(128, 128, bias=False)
            optimizer = torch.optim.Adam(model.parameters(), amsgrad=change == "amsgrad")
            model(torch.ones(1, 128)).sum().backward()
            optimizer.step()
            optimizer.zero_grad(set_to_none=change != "keep")
            torch.ones(2**18)
    """)
    assert failure.headline.endswith(
        f"with 64.00 KiB more {category} memory at the peak"
    )  # One weight's worth.
    assert hint in failure.message and "lives longer" not in failure.message


@pytest.mark.parametrize(("batch", "length", "peak_moves"), [(8, 128, True), (1, 4, False)])
def test_the_checkpointing_flag_never_reaches_the_inner_model(project, batch, length, peak_moves):
    """huggingface/sentence-transformers#2717"""
    failure = project.catches(f"""
        class Encoder(nn.Module):
            def __init__(self):
                super().__init__()
                self.inner = GPT()

            def gradient_checkpointing_enable(self):
                (self if BAD else self.inner).checkpointed = {{0, 1, 2, 3}}

            def forward(self, ids):
                return self.inner(ids)

        @pytest.mark.memtrack
        def test_step():
            model = Encoder()
            model.gradient_checkpointing_enable()
            optimizer = torch.optim.Adam(model.parameters())
            model(torch.randint(256, ({batch}, {length}))).backward()
            optimizer.step()
    """)
    assert (failure.growth("peak") is not None) == peak_moves
    assert (failure.culprit["module"], failure.culprit["metric"]) == ("Encoder.inner.blocks.0", "retained")
    assert failure.culprit["expected"] == batch * length * 64 * FLOAT  # Its output alone.
    assert "Encoder.inner.blocks.{0..3} (each of 4) retained grew" in failure.headline


@pytest.mark.parametrize(("block", "batch", "length"), [(2, 8, 128), (0, 8, 128), (3, 8, 128), (2, 1, 4)])
def test_checkpointing_is_removed_from_one_block(project, block, batch, length):
    failure = project.catches(f"""
        @pytest.mark.memtrack
        def test_step():
            model = GPT(checkpointed={{0, 1, 2, 3}} - ({{{block}}} if BAD else set()))
            optimizer = torch.optim.Adam(model.parameters())
            model(torch.randint(256, ({batch}, {length}))).backward()
            optimizer.step()
    """)
    assert failure.culprit["module"] == f"GPT.blocks.{block}"
    assert f"GPT.blocks.{block} retained grew" in failure.headline
    grown = [finding["module"] for finding in failure.findings if finding["kind"] == "regression"]
    assert set(re.findall(r"blocks\.\{?(\d)", f"{grown} {failure.message}")) == {str(block)}
    assert len(failure.message.splitlines()) <= 26
    if batch == 1:
        assert failure.growth("peak") is None


def test_a_layer_of_a_checkpointed_model_needs_more_scratch(project):
    failure = project.catches("""
        class Gated(nn.Linear):
            def forward(self, x):
                y = super().forward(x)
                return y * y.sigmoid() if self.gated else y

        @pytest.mark.memtrack
        def test_step():
            model = GPT(checkpointed=range(4))
            for number, block in enumerate(model.blocks):
                block.mlp.up = Gated(64, 256)
                block.mlp.up.gated = BAD and number == 1
            model(torch.randint(256, (4, 64))).backward()
    """)
    assert failure.culprit["module"] == "GPT.blocks.1.mlp.up"


def test_a_cycle_holds_selectively_checkpointed_tensors(project):
    """pytorch/pytorch#154642"""
    failure = project.catches("""
        from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

        def keep_matmuls():
            contexts = create_selective_checkpoint_contexts([torch.ops.aten.addmm.default])
            if BAD:
                contexts[0].pair = contexts
            return contexts

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(16, 64)

            def block(self, x):
                return self.layer(x).sin()  # cause

            def forward(self, x):
                return checkpoint(self.block, x, use_reentrant=False, context_fn=keep_matmuls)

        @pytest.mark.mem_no_leak
        def test_loop():
            model = Net()
            for _ in range(6):
                model(torch.ones(32, 16))
    """)
    assert (failure.culprit["metric"], failure.culprit["module"]) == ("reference_cycle", "Net.layer")
    assert failure.culprit["actual"] == 32 * 64 * FLOAT
    assert "a reference cycle holds 8.00 KiB" in failure.headline
    assert failure.cause in failure.message


def test_a_foreach_default_enlarges_the_optimizers_temporaries(project):
    """pytorch/pytorch#97712"""
    failure = project.catches("""
        @pytest.mark.memtrack
        def test_step():
            model = nn.Sequential(*(nn.Linear(128, 128, bias=False) for _ in range(8)))
            optimizer = torch.optim.Adam(model.parameters(), foreach=BAD)
            model(torch.ones(1, 128)).sum().backward()
            optimizer.step()  # cause
    """)
    # A denominator for all eight weights at once, where the loop held three weights' worth at most.
    assert failure.growth("phase_peak", phase="optimizer") == pytest.approx(5 * 128 * 128 * FLOAT, abs=64)
    assert failure.growth("category_peak", category="optimizer") is None
    assert not any(finding["module"] for finding in failure.findings)
    assert "temporary memory" in failure.message
    assert re.search(rf"512\.\d\d KiB +temporary +{failure.cause}", failure.message)


def test_frozen_weights_are_upcast(project):
    """huggingface/accelerate#3844"""
    failure = project.catches("""
        class Tuned(nn.Module):
            def __init__(self):
                super().__init__()
                layers = (nn.Linear(256, 256, bias=False, dtype=torch.bfloat16) for _ in range(3))
                self.backbone = nn.Sequential(*layers).requires_grad_(False)
                self.adapter = nn.Linear(256, 2, dtype=torch.bfloat16)

            def forward(self, x):
                return self.adapter(self.backbone(x.to(self.backbone[0].weight.dtype)).float())

        @pytest.mark.memtrack
        def test_step():
            model = Tuned()
            for parameter in model.parameters():
                if parameter.requires_grad or BAD:
                    parameter.data = parameter.data.float()
            model(torch.ones(1, 256)).sum().backward()
    """)
    assert (failure.culprit["module"], failure.culprit["metric"]) == ("Tuned.backbone", "parameters")
    assert failure.culprit["actual"] - failure.culprit["expected"] == 3 * 256 * 256 * 2
    assert "Tuned.backbone parameters grew from 384.00 KiB to 768.00 KiB" in failure.headline


VALIDATION = """
    class Classifier(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(16, 512)

        def forward(self, x):
            return self.head(x)  # cause

    @pytest.mark.{marker}
    def test_validation():
        model, outputs = Classifier().eval(), []
        with torch.no_grad():
            for _ in range(8):
                scores = model(torch.ones(32, 16))
                outputs.append(scores if BAD else scores.mean().item())
"""


def test_validation_outputs_are_kept(project):
    """Lightning-AI/pytorch-lightning#5735"""
    failure = project.catches(VALIDATION.format(marker="mem_no_leak"))
    assert (failure.culprit["module"], failure.culprit["actual"]) == ("Classifier.head", 32 * 512 * FLOAT)
    assert "64.00 KiB of activation memory per step" in failure.headline
    assert failure.cause in failure.message


def test_kept_validation_outputs_also_fail_a_baseline(project):
    failure = project.catches(VALIDATION.format(marker="memtrack"))
    assert failure.growth("peak") == (8 - 2) * 32 * 512 * FLOAT  # The good loop holds two at once.
    assert re.search(rf"512\.00 KiB +activation +{failure.cause} +Classifier\.head", failure.message)


def test_adding_checkpointing_is_a_trade_that_leads_with_the_fall(project):
    failure = project.catches("""
        @pytest.mark.memtrack
        def test_step():
            GPT(checkpointed=range(4 * BAD))(torch.randint(256, (8, 128))).backward()
    """)
    assert re.match(
        r".*Memory trade on cpu: peak fell .*, but GPT\.blocks\..*backward_peak grew", failure.headline
    )
