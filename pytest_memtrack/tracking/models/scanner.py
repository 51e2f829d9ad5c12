"""Finds what modules and optimizers hold, and claims it as parameters, buffers, gradients and state."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin
from torch.optim import Optimizer

from ...ledger.records import BUFFER, GRADIENT, OPTIMIZER, OTHER, PARAMETER, Claim, ModuleNode
from ...torchlib.storages import autograd_nodes, find, parts
from ..meters.packed_weights import packed_in
from ..meters.protocol import Meter
from .master_weights import MasterWeights, listed_by
from .names import ModuleRegistry, living, wrapped
from .sizes import Visit, add_up

_ACCUMULATOR = "torch::autograd::AccumulateGrad"
_MANY_MODELS = 32
_EVERY_MODULES_ATTRIBUTES = frozenset(vars(nn.Module()))
_MAY_HOLD_TENSORS = (Tensor, list, tuple, dict)
_new = tuple.__new__  # Skips NamedTuple's slow constructor.
_NO_OWNER = (Claim(GRADIENT), Claim(OPTIMIZER))


def _leaves(outputs: object) -> list[Tensor]:
    return [node.variable for node in autograd_nodes(outputs) if node.name() == _ACCUMULATOR]


def _attributes_of(state: object) -> list[Tensor]:
    """An optimizer's state may be an object, such as GaLore's projector."""
    attributes = object.__getattribute__(state, "__dict__") if type(state).__dictoffset__ else {}
    return [tensor for tensor in find(attributes) if not issubclass(type(tensor), nn.Parameter)]


class _Tree:
    """A model as it was last walked. While it has not changed, looking at it again is cheap."""

    def __init__(self) -> None:
        self.modules: list[tuple[weakref.ref[nn.Module], int]] = []  # With the number of children.
        self.storages: list[object] = []  # The meter's token for each parameter and buffer.
        self.with_parameters: list[weakref.ref[nn.Module]] = []
        self.figures_are_final = False
        self.has_packed_weights = False  # No token would show that they have been packed again.
        self.is_plain = False  # No wrapper swaps its parameters, and the meter knows all their storages.


class ModelScanner:
    def __init__(
        self,
        registry: ModuleRegistry,
        meter: Meter,
        local_shards: Callable[[nn.Module], Iterable[Tensor] | None],
    ) -> None:
        self._registry = registry
        self._meter = meter
        self._local_shards = local_shards
        self._trees: dict[ModuleNode, _Tree] = {}
        self.changed = False  # A known model gained a tensor since the last scan, or is about to.
        self._optimizers: weakref.WeakValueDictionary[int, Optimizer] = weakref.WeakValueDictionary()
        # A compiled step runs no hook, so the state of these is claimed without waiting for one.
        self.new_optimizers: weakref.WeakValueDictionary[int, Optimizer] = weakref.WeakValueDictionary()
        self._built: weakref.WeakValueDictionary[int, nn.Module] = weakref.WeakValueDictionary()
        # The claims for a parameter's gradient and state, by its id, as of the last look at its model.
        self._owned: dict[int, tuple[Claim, Claim]] = {}
        self._walked_callers: set[ModuleNode] = set()  # In the present outermost call.
        # With many models, only those in use are looked at, so that the cost of each stays the same.
        self._awaiting_backward: dict[ModuleNode, None] = {}
        self._awaiting_scan: dict[ModuleNode, None] = {}
        self._stepped: weakref.WeakValueDictionary[int, Optimizer] = weakref.WeakValueDictionary()
        self._masters = MasterWeights()
        self.moved = False  # A module was moved or cast in the present outermost call.
        self._partial_work = 0  # Since all were last looked at.

    @property
    def is_crowded(self) -> bool:
        return len(self._registry.starts) > _MANY_MODELS

    def discard(self) -> None:
        self._trees.clear()
        self._owned.clear()

    def calling(self, root: ModuleNode) -> None:
        """An outermost call is beginning."""
        self._awaiting_backward[root] = self._awaiting_scan[root] = None
        self._walked_callers.clear()
        self.moved = False

    def walk_caller(self, caller: ModuleNode) -> None:
        """Once is enough, even if it makes a module for each of its layers."""
        if caller not in self._walked_callers:
            self._walked_callers.add(caller)
            self.walk(caller, working=False)

    def count_attributes(self, start: ModuleNode) -> None:
        """The tensors that a model from before tracking keeps in plain attributes, such as a mask."""
        values: list[object] = []
        for reference, _ in self._trees[start].modules if start in self._trees else ():
            if (module := reference()) is not None:
                attributes = vars(module)
                values += map(attributes.get, attributes.keys() - _EVERY_MODULES_ATTRIBUTES)
        for tensor in find([value for value in values if issubclass(type(value), _MAY_HOLD_TENSORS)]):
            for part in parts(tensor):
                if part.nbytes:
                    self._meter.claim(part, Claim(OTHER))

    def converted(self, module: nn.Module) -> None:
        """A module was moved, cast, copied or unpickled, and may be gone before anything calls it."""
        if id(module) not in self._registry.by_id:
            self._built[id(module)] = module
        self.changed = self.moved = True
        self._label_own(module)

    def registered(self, module: nn.Module, tensor: Tensor, category: int) -> None:
        """A module that is being built was given a parameter or a buffer."""
        self._built[id(module)] = module
        self.changed = True
        self._label(tensor, category)

    def restructured(self, module: nn.Module) -> None:
        if id(module) in self._registry.by_id:
            self._trees.clear()
            self._walked_callers.clear()

    def scan_models(self, *, working: bool) -> None:
        """`working` says that the models are as they were when last called."""
        starts = self._registry.starts
        for module_node in list(starts):
            if living(module_node) is None:
                starts.pop(module_node, None)
                self._trees.clear()
                self._owned.clear()
        for module_node in list(starts):
            if module_node in starts:
                self.scan_model(module_node, working=working)

    def scan_gradients(self, *, working: bool) -> None:
        """After backward. Where nothing says that a model has changed, only its gradients are new."""
        called, self._awaiting_backward = self._awaiting_backward, {}
        if self.is_crowded:  # `orphans` has found the other gradients.
            return self.scan_these(called, working=working)
        trees = [self._trees.get(module_node) for module_node in self._registry.starts]
        if self.changed or not all(tree is not None and tree.is_plain for tree in trees):
            return self.scan_models(working=working)
        modules = [reference() for tree in trees if tree for reference in tree.with_parameters]
        self._claim_gradients(
            [
                p
                for module in modules
                if module is not None
                for p in module._parameters.values()
                if p is not None
            ]
        )

    def scan(self, *, working: bool) -> None:
        called, self._awaiting_scan = self._awaiting_scan, {}
        stepped = list(self._stepped.values())
        self._partial_work += 1 + len(called)
        if working and self.is_crowded and self._partial_work < len(self._registry.starts):
            self.scan_these(called, working=True)
            for optimizer in stepped:
                self.scan_optimizer(optimizer)
        else:
            self._scan_all(working=working)
        self._stepped.clear()

    def scan_these(self, roots: Iterable[ModuleNode], *, working: bool) -> None:
        for root in roots:
            if root in self._registry.starts:
                self.scan_model(root, working=working)

    def _scan_all(self, *, working: bool) -> None:
        self.changed, self._partial_work = False, 0
        self.scan_models(working=working)
        for optimizer in list(self._optimizers.values()):
            self.scan_optimizer(optimizer)
        for key, optimizer in list(self.new_optimizers.items()):
            if key not in self._optimizers:
                self._claim_state(optimizer)
                self._claim_masters(self._loose(optimizer))
        for key, module in list(self._built.items()):
            if key in self._registry.by_id:
                del self._built[key]
            else:
                self._label_own(module)

    def orphans(self, outputs: object) -> list[Tensor]:
        """The parameters that a backward pass will reach, where the models are gone or too many to search."""
        starts = self._registry.starts
        few = 0 < len(starts) <= _MANY_MODELS
        if few and not any(module_node.held and living(module_node) is None for module_node in starts):
            return []
        return [leaf for leaf in _leaves(outputs) if isinstance(leaf, nn.Parameter)]

    def before_backward(self, outputs: object) -> None:
        """Note which of the optimizers' tensors the pass will reach: those are no master weights."""
        if not self.is_crowded:
            loose = [tensor for optimizer in self._known_optimizers() for tensor in self._loose(optimizer)]
            if unreached := self._masters.unreached(loose):
                self._masters.note_backward(unreached, _leaves(outputs))

    def claim_orphans(self, parameters: list[Tensor]) -> None:
        for parameter in parameters:
            self._label(parameter, PARAMETER, displace=False)
            if id(parameter) in self._owned:
                self._claim_gradients([parameter])
            else:
                self._label(parameter.grad, GRADIENT, displace=False)

    def scan_optimizer(self, optimizer: Optimizer, *, every_gradient: bool = False) -> None:
        """The gradients of a known model are claimed with it, so they matter here only inside backward."""
        self._optimizers[id(optimizer)] = self._stepped[id(optimizer)] = optimizer
        self._claim_state(optimizer)
        if loose := self._loose(optimizer):
            self._claim_masters(loose)  # The next claim does not displace this one.
            self._meter.claim_all([(parameter, Claim(PARAMETER)) for parameter in loose])
        self._claim_gradients(listed_by(optimizer) if every_gradient else loose)

    def scan_model(self, start: ModuleNode, *, working: bool) -> None:
        tree = self._trees.get(start)
        parameters = self._parameters_if_unchanged(tree) if tree is not None else None
        if tree is None or parameters is None or (working and not tree.figures_are_final):
            parameters = self.walk(start, working=working)
        self._claim_gradients(parameters)

    def walk(self, start: ModuleNode, *, working: bool) -> list[Tensor]:
        """Register and claim a whole tree, and work out what each module holds. Returns the parameters."""
        module = living(start)
        if module is None:
            return []
        registry, tree = self._registry, _Tree()
        visits = [Visit(start, None)]
        held: list[tuple[Tensor, Claim, Visit]] = []
        parameters: list[Tensor] = []
        pending, plain = [(module, visits[0])], True
        while pending:
            module, visit = pending.pop()
            module_node = visit.module_node
            children: dict[str, Any] = module._modules
            tree.modules.append((weakref.ref(module), len(children)))
            self.changed |= isinstance(module, LazyModuleMixin)
            shards = self._local_shards(module)
            plain &= shards is None
            if own := [
                p for p in (module._parameters.values() if shards is None else shards) if p is not None
            ]:
                claim = _new(Claim, (PARAMETER, module_node))
                owned = _new(Claim, (GRADIENT, module_node)), _new(Claim, (OPTIMIZER, module_node))
                parameters += own
                tree.with_parameters.append(tree.modules[-1][0])
                for parameter in own:
                    held.append((parameter, claim, visit))
                    self._owned[id(parameter)] = owned
            else:
                for packed in packed_in(module):
                    size = self._meter.claim_packed(packed, Claim(PARAMETER, module_node))
                    visit.held["cpu", PARAMETER] = visit.held.get(("cpu", PARAMETER), 0) + size
                    tree.has_packed_weights = True
            if module._buffers:
                claim = Claim(BUFFER, module_node)
                held += [(buffer, claim, visit) for buffer in module._buffers.values() if buffer is not None]
            if not children:
                continue
            if (inner := wrapped(module)) is not None:
                pending.append((inner, visit))
                continue
            below = []
            for label, child in children.items():
                if issubclass(type(child), nn.Module):  # Neither None nor a mock.
                    child_node = registry.child(module_node, label, child)
                    if child_node.parent is module_node or not visit.within(child_node):
                        visits.append(Visit(child_node, visit))
                        below.append((child, visits[-1]))
            pending.extend(reversed(below))
        self._meter.claim_all([(tensor, claim) for tensor, claim, _ in held])
        if working or not start.called:
            add_up(visits, held, keep_highest=start.called)
            start.on_meta = sum(p.numel() * p.element_size() for p in parameters if p.is_meta)
            tree.figures_are_final = True
        tree.storages = self._meter.tokens([tensor for tensor, _, _ in held])
        tree.is_plain = plain and None not in tree.storages
        self._trees[start] = tree
        return parameters

    def _parameters_if_unchanged(self, tree: _Tree) -> list[Tensor] | None:
        parameters: list[Any] = []
        tensors: list[Any] = []
        for reference, children in tree.modules:
            module = reference()
            if module is None:
                return None
            if len(module._modules) != children:
                return None
            if own := module._parameters:
                parameters += own.values()
                tensors += own.values()
            tensors += module._buffers.values()
        storages = self._meter.tokens([tensor for tensor in tensors if tensor is not None])
        if storages != tree.storages or None in storages or tree.has_packed_weights:
            return None
        return [parameter for parameter in parameters if parameter is not None]

    def _known_optimizers(self) -> list[Optimizer]:
        return list({**self._optimizers, **self.new_optimizers}.values())

    def _loose(self, optimizer: Optimizer) -> list[Tensor]:
        """The tensors that it updates and that no known module holds."""
        return [tensor for tensor in listed_by(optimizer) if id(tensor) not in self._owned]

    def _claim_masters(self, loose: list[Tensor]) -> None:
        if loose and not self.is_crowded:
            masters = self._masters.among(loose, self._model_parameters(), self._known_optimizers())
            self._meter.claim_all([(tensor, Claim(OPTIMIZER)) for tensor in loose if id(tensor) in masters])

    def _model_parameters(self) -> Iterator[Tensor]:
        references = [reference for tree in self._trees.values() for reference in tree.with_parameters]
        for module in (*(reference() for reference in references), *self._built.values()):
            if module is not None:
                shards = self._local_shards(module) or ()
                yield from (each for each in (*module._parameters.values(), *shards) if each is not None)

    def _claim_state(self, optimizer: Optimizer) -> None:
        found, owned = [], self._owned
        for parameter, state in list(getattr(optimizer, "state", {}).items()):
            claim = owned.get(id(parameter), _NO_OWNER)[1]
            for value in state.values() if isinstance(state, dict) else (state,):
                if type(value) is Tensor:
                    found.append((value, claim))
                else:
                    found += [(tensor, claim) for tensor in find(value) or _attributes_of(value)]
        self._meter.claim_all(found)

    def _claim_gradients(self, parameters: Iterable[Tensor]) -> None:
        owned = self._owned
        self._meter.claim_all(
            [
                (gradient, owned.get(id(parameter), _NO_OWNER)[0])
                for parameter in parameters
                if parameter.is_leaf and (gradient := parameter.grad) is not None
            ]
        )

    def _label_own(self, module: nn.Module) -> None:
        for category, tensors in ((PARAMETER, module._parameters), (BUFFER, module._buffers)):
            for tensor in tensors.values():
                self._label(tensor, category)

    def _label(self, tensor: Tensor | None, category: int, *, displace: bool = True) -> None:
        if tensor is not None:
            for part in parts(tensor):
                self._meter.claim(part, Claim(category), adopt=False, displace=displace)
