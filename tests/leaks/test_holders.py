"""The chain of references that a failure gives."""

HOLDERS = """
    import dataclasses, types
    pytestmark = pytest.mark.mem_budget("0B", metric="net")
    REGISTRY, ARRAYS, CALLBACKS, ERRORS, LOSSES = {}, [], [], [], []

    class Agent:
        def __init__(self):
            self.model = nn.Sequential(nn.Linear(16, 16, bias=False))

        @functools.lru_cache
        def size(self):
            return 7

    @dataclasses.dataclass(slots=True)
    class Meter:
        seen: object = None

    @pytest.fixture
    def meter():
        return Meter()

    @pytest.fixture
    def model():
        return nn.Sequential(nn.Tanh())

    def test_registry():
        REGISTRY["best"] = Agent()

    def test_cache():
        Agent().size()

    def test_arrays():
        ARRAYS.append(torch.ones(4, 1024).numpy()[0])

    def remember(value, seen=[]):
        seen.append(value)

    def test_default():
        remember(torch.ones(4))

    def test_slot(meter):
        meter.seen = torch.ones(4)

    def test_hook(model):
        seen = []
        model[0].register_forward_hook(lambda module, args, out: seen.append(out))
        model(torch.ones(4))

    def test_graph():
        LOSSES.append(torch.ones(1, requires_grad=True).expand(256).tanh().sum())

    def test_traceback():
        def fail(batch):
            raise ValueError
        try:
            fail(torch.ones(4))
        except ValueError as error:
            ERRORS.append(error)

    def test_cycle():
        agent = Agent()
        agent.callback = agent.__init__

    def test_nothing_is_left():
        Agent().model(torch.ones(16))

    @pytest.mark.mem_budget("0B", region="load", metric="net")
    def test_region(memtrack):
        with memtrack.region("load"):
            state = types.SimpleNamespace(first=torch.ones(4, 1024)[0])
"""


def held(test):
    lines = test.get("message", "").splitlines()
    assert len(lines) <= 25
    return [line for line in lines if line.startswith(("Held by", "That is", "The cycle"))]


def test_a_broken_net_budget_names_the_holder(run):
    module = "a global of test_case"
    assert {name: held(test) for name, test in run(HOLDERS).items()} == {
        "registry": [f"Held by REGISTRY, {module}: REGISTRY['best'].model[0].weight"],
        "cache": [f"Held by Agent, {module}: Agent.size -> its lru_cache -> Agent.model[0].weight"],
        "arrays": [
            f"Held by ARRAYS, {module}: ARRAYS[0].base.base",
            "That is a 4.00 KiB view, which pins its whole 16.00 KiB base: keep a .copy().",
        ],
        "default": [f"Held by remember, {module}: remember.__defaults__[0][0]"],
        "slot": ["Held by meter, a fixture: meter.seen"],
        "hook": [
            "Held by model, a fixture: model[0] -> its forward hook -> the function <lambda> -> "
            "its variable seen[0]"
        ],
        "graph": [f"Held by LOSSES, {module}: LOSSES[0] -> its autograd graph"],
        "traceback": [f"Held by ERRORS, {module}: ERRORS[0] -> its traceback -> a frame of fail()"],
        "cycle": [
            "Held by a reference cycle: Agent.callback -> the bound method Agent.__init__ -> the same Agent",
            "The cycle holds Agent.model[0].weight",
        ],
        "nothing_is_left": [],
        "region": [
            "Held by state, a local of test_region(): state.first",
            "That is a 4.00 KiB view, which pins its whole 16.00 KiB base: keep a .clone().",
        ],
    }


def test_a_leak_names_a_local_that_is_gone_when_the_test_ends(run):
    tests = run("""
        def extract(model):
            features = []
            for _ in range(8):
                first = model(torch.ones(4, 1024))[0]
                features.append(first)

        @no_leak
        def test_view():
            extract(nn.Tanh())

        class Probe:
            def __init__(self, saved):
                self.saved, self.callback = saved, self.__init__

        @no_leak
        def test_cycle():
            model = nn.Tanh()
            for _ in range(6):
                Probe(model(torch.ones(4)))
    """)
    assert held(tests["view"]) == [
        "Held by features, a local of extract(): features[2]",
        "That is a 4.00 KiB view, which pins its whole 16.00 KiB base: keep a .clone().",
    ]
    assert held(tests["cycle"])[1] == "The cycle holds Probe.saved"


def test_a_cycle_is_named_though_it_shares_its_tensor_or_outlives_a_young_collection(run):
    tests = run("""
        class Probe:
            def __init__(self, saved):
                self.saved, self.callback = saved, self.__init__

        @no_leak
        def test_logged():
            model = nn.Linear(4, 256)
            optimizer = torch.optim.SGD(model.parameters())
            for _ in range(8):
                logits = model(torch.ones(4))
                Probe(logits)
                logits.sum().backward()
                optimizer.step()

        @pytest.mark.mem_budget("0B", metric="net")
        def test_left():
            probe = Probe(torch.ones(4))
            gc.collect(1)

        @no_leak
        def test_too_old():
            model = nn.Tanh()
            for _ in range(8):
                probe = Probe(model(torch.ones(4)))
                gc.collect(1)
    """)
    assert [finding["metric"] for finding in tests["logged"]["findings"]] == ["reference_cycle"]
    assert [held(test)[1:] for test in tests.values()] == [["The cycle holds Probe.saved"]] * 3
