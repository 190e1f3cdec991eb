"""The one loop of the papers' searches, compiled a few steps at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ifonly.draws.neural.networks import Networks
from ifonly.draws.neural.stack import Network
from ifonly.draws.neural.tiles import in_tiles
from ifonly.errors import InputError, is_finite_number, require_whole
from ifonly.search.candidates import Candidates, scored, unscored
from ifonly.search.problem import Problem
from ifonly.search.published.problem import GradientProblem, slack_of_draws, with_gradients
from ifonly.search.published.relaxed import Box, Scene, as_points, relax
from ifonly.search.published.repair.descent import repair_exactly
from ifonly.search.searcher import Searcher
from ifonly.verify.goal import ClassGoal, Goal

MOST_ITERATIONS = 100_000
# Where no number of iterations is set.
_LONGEST_WALK = 1_000
_STRIDE = 10
_INSIDE_THE_BOUNDS = 0.02  # standard deviations of the target


class State(NamedTuple):
    result: Any  # (cases, starts, inputs): the hardened shift that the method would return now
    memory: Any  # whatever else it carries, with the cases on the first axis


Step = Callable[[Network, Scene, Box, Any, State, jax.Array], State]


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Immutable settings for a search."""

    iterations: int | None = None
    grid: ClassVar[Mapping[str, Sequence[Any]]]  # what the tuner tries

    def __post_init__(self) -> None:
        if self.iterations is not None:
            require_whole("iterations", self.iterations, 1, MOST_ITERATIONS)

    @abstractmethod
    def _begin(self, problem: GradientProblem, box: Box, seed: int) -> tuple[Step, Any, State]:
        """The step, the numbers to pass it, and the first state."""

    @property
    def _stops_once_valid(self) -> bool:
        return self.iterations is None


def walk(
    method: Method,
    problem: GradientProblem,
    seed: int,
    *,
    all_draws: bool = False,
    path: bool = False,
) -> list[np.ndarray]:
    """For each case, points of shape (steps, starts, columns): the last, or the whole path."""
    stack = problem.networks.stack
    scene, box = relax(problem, stack.device_parameters if all_draws else stack.steering_parameters)
    step, settings, state = method._begin(problem, box, seed)  # noqa: SLF001
    length, rows = method.iterations or _LONGEST_WALK, np.arange(len(problem))
    shifts = [[start[None]] for start in state.result]
    for done in range(0, length, _STRIDE):
        if not len(rows) or problem.must_stop():
            break
        stride = partial(_stride, step, stack.network, scene, settings, done, length)
        with jax.enable_x64(False):
            after, passed = in_tiles(stride, box, state)
        passed = passed[:, : length - done]
        kept, going = np.full(len(rows), passed.shape[1]), np.ones(len(rows), bool)
        if method.iterations is None:
            moved = jax.tree.map(
                lambda a, b: (a != b).reshape(len(a), -1).any(axis=1), state, after
            )
            going = np.any(jax.tree.leaves(moved), axis=0)
        if method._stops_once_valid:  # noqa: SLF001
            arrived, steps = _first_valid(problem.take(rows), passed[:, :, 0])
            kept[arrived], going[arrived] = steps + 1, False
        for row, part, count in zip(rows, passed, kept, strict=True):
            shifts[row] = [*shifts[row], part[:count]] if path else [part[count - 1 : count]]
        rows, (box, state) = (
            rows[going],
            jax.tree.map(lambda part, keep=going: part[keep], (box, after)),
        )

    walks = [np.concatenate(parts) for parts in shifts]
    sizes = [each.shape[0] * each.shape[1] for each in walks]
    flat = np.concatenate(walks).reshape(sum(sizes), -1)
    points = as_points(problem.take(np.repeat(np.arange(len(walks)), sizes)), flat)
    parts = np.split(points, np.cumsum(sizes)[:-1])
    return [part.reshape(*each.shape[:2], -1) for part, each in zip(parts, walks, strict=True)]


@dataclass(frozen=True)
class PublishedSearcher(Searcher):
    method: Method
    networks: Networks
    seed: int

    thorough: ClassVar = False

    def search(self, problem: Problem, *, last_resort: bool = True) -> Candidates:
        """Of the points that the method ends at from its starts, the best, once repaired."""
        problem = with_gradients(problem, self.networks)
        ends = [points[-1] for points in walk(self.method, problem, self.seed)]
        owners = np.repeat(np.arange(len(ends)), len(ends[0]))
        best, batch = unscored(problem.space.origin), problem.take(owners)
        best.improve(owners, scored(batch, repair_exactly(batch, np.concatenate(ends))))
        return best


def cross_entropy(outputs: jax.Array, goal: Goal, spreads: float) -> jax.Array:
    """Of the draws' mean probability. For regression, how far the means are from the bounds."""
    if not isinstance(goal, ClassGoal):
        return jax.nn.relu(_INSIDE_THE_BOUNDS - slack_of_draws(outputs, goal, spreads))
    own = jnp.sum(jax.nn.log_softmax(outputs) * goal.desired, axis=-1)
    return jnp.log(len(outputs)) - jax.nn.logsumexp(own, axis=0)


def require_number(name: str, value: Any, *, most: float = np.inf, zero: bool = False) -> None:
    if not is_finite_number(value) or not (0 < value <= most or (zero and value == 0)):
        span = ("0 or more" if zero else "above 0") + (
            f" and at most {most}" if most < np.inf else ""
        )
        raise InputError(f"{name} must be a number {span}, not {value!r}.")


def _first_valid(problem: GradientProblem, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cases whose last shift is valid, and the first of theirs that is."""
    arrived = np.flatnonzero(problem.goal_slack(as_points(problem, shifts[:, -1])) >= 0)
    batch = problem.take(np.repeat(arrived, shifts.shape[1]))
    slack = batch.goal_slack(as_points(batch, shifts[arrived].reshape(len(batch), shifts.shape[2])))
    return arrived, (slack.reshape(-1, shifts.shape[1]) >= 0).argmax(axis=1)


@partial(jax.jit, static_argnums=(0, 1))
def _stride(
    step: Step,
    network: Network,
    scene: Scene,
    settings: Any,
    done: int,
    length: int,
    box: Box,
    state: State,
) -> tuple[State, jax.Array]:
    def one(state: State, count: jax.Array) -> tuple[State, jax.Array]:
        state = step(network, scene, box, settings, state, jnp.stack([count, length]))
        return state, state.result

    state, results = jax.lax.scan(one, state, done + jnp.arange(_STRIDE))
    return state, results.swapaxes(0, 1)
