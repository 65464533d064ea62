"""What tables and descriptions share: entries that each give one distribution."""

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from lbopt.base.arrays import Array, entries_of_rows, row_of_entries
from lbopt.base.errors import ModelError
from lbopt.mdp.inputs import DEFAULT_START, SUM_TOLERANCE, Names, check_size, read_initial
from lbopt.mdp.transitions import Transitions

# A model is written as version 2 only if it has `bound_options`, which a reader of 1 would drop.
PLAIN_VERSION, OPTIONS_VERSION = VERSIONS = (1, 2)
EVERY_STAGE = -1
# A reader sets this beside the model's arguments if any name that occurs makes a state.
UNDECLARED = "undeclared_states"
# Rounding to fewer decimals than this cannot be told from a slip of the hand.
FEWEST_DECIMALS = 3
MOST_DECIMALS = 8  # finer rounding lies within the model's own tolerance
MOST_ROUNDING = 0.01  # a sum that is further off may lack a transition
FLOAT_NOISE = 1e-12  # the error of adding up a row in float64, with room to spare
# difflib is slow, so a suggestion looks at this many names, and this many letters of the word.
SUGGESTED_FROM, SUGGESTED_LETTERS = 2_000, 100
SHOWN_LETTERS, SHOWN_STATES = 60, 3  # to keep a message short


class Outcomes(NamedTuple):
    """The transitions of entry i lie between indptr[i] and indptr[i + 1]."""

    indptr: Array
    successor: Array
    probability: Array
    ends: Array


def in_order(names: Iterable[str]) -> list[str]:
    """Distinct names as first listed, except that the names 0 to n - 1 keep their index."""
    listed = dict.fromkeys(names)
    if all(str(index) in listed for index in range(len(listed))):
        return [str(index) for index in range(len(listed))]
    return list(listed)


def suggestion(word: str, known: Collection[str]) -> str:
    candidates = list(islice(known, SUGGESTED_FROM))
    close = difflib.get_close_matches(word[:SUGGESTED_LETTERS], candidates, n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def shown(value: object) -> str:
    """A value from a file, short enough for a message."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    text = "empty" if value is None or value == "" else repr(value)
    return text if len(text) <= SHOWN_LETTERS else f"{text[: SHOWN_LETTERS - 3]}..."


def start_note(state: str | int) -> str:
    return f"{DEFAULT_START}, so it is the first state listed, {state!r}."


def lookalike_notes(kind: str, names: list[str]) -> list[str]:
    plain = list(map(str.casefold, map(str.strip, names)))
    if len(set(plain)) == len(names):
        return []
    common = Counter(plain).most_common(1)[0][0]
    one, other, *_ = (name for name, key in zip(names, plain, strict=True) if key == common)
    return [f"The {kind}s {one!r} and {other!r} differ only in case or spaces, and count as two."]


def stray_notes(table: Transitions, states: list[str], initial: Any) -> list[str]:
    """A typo in the state of a row makes a new state, and takes an action from the real one."""
    starts = read_initial(initial, Names(tuple(states), None), len(states))
    entered = np.bincount(table.matrix.indices, minlength=2 * len(states)).reshape(2, -1)
    strays = np.flatnonzero(~entered.any(axis=0) & (starts == 0))
    if not len(strays):
        return []
    listed = ", ".join(shown(states[state]) for state in strays[:SHOWN_STATES])
    left = len(strays) - SHOWN_STATES
    more = f" or {left:,} more states" if left > 0 else ""
    return [f"Nothing leads to {listed}{more}. Check for a typo or a wrong start."]


def normalised(
    outcomes: Outcomes, used: Array, locate: Callable[[int], str]
) -> tuple[Outcomes, list[str]]:
    """Rescale the `used` entries whose sums typed decimals explain, and refuse other sums."""
    entry, probability = row_of_entries(outcomes.indptr), outcomes.probability
    totals = np.bincount(entry, probability, len(used))
    error = np.where(used, abs(totals - 1), 0)
    noise = FLOAT_NOISE if probability.dtype == np.float64 else SUM_TOLERANCE
    if not (error > noise).any():
        return outcomes, []
    # The finest decimal place typed in an entry shows how its numbers were rounded.
    place = np.zeros(len(used))
    for decimals in range(MOST_DECIMALS, FEWEST_DECIMALS - 1, -1):
        finer = abs(probability - probability.round(decimals)) > noise / 10
        place[np.bincount(entry, finer, len(used)) == 0] = 10.0**-decimals
    rounding = np.bincount(entry, probability > 0, len(used)) * place / 2
    rounding[np.diff(outcomes.indptr) == 1] = 0
    wrong = (error > np.maximum(rounding + noise, SUM_TOLERANCE)) | (error > MOST_ROUNDING - noise)
    if wrong.any():
        first = int(wrong.argmax())
        raise ModelError(
            f"{locate(first)}: the probabilities sum to {totals[first]:.9g}. Make them sum to 1: "
            "look for a missing or repeated transition, and write a third as 1/3."
        )
    worst, count = int(error.argmax()), np.count_nonzero(error > noise)
    note = (
        f"Renormalised {count:,} distribution{'s' * int(count > 1)} with rounded probabilities. "
        f"The furthest from 1 summed to {totals[worst]:.12g} ({locate(worst)}). "
        "Rounding can turn a tie into a small gap; fractions such as 1/3 avoid it."
    )
    # The model rescales smaller errors itself, and widens its tie tolerance by them.
    scale = np.where(error > SUM_TOLERANCE, totals, 1)[entry].astype(probability.dtype)
    return outcomes._replace(probability=probability / scale), [note]


def owners(entry: Array, stage: Array, pair: Array, shape: tuple[int, int, int]) -> Array:
    """(1 or H, S, A): the entry that applies, or -1. One with a stage outranks one without."""
    staged = stage != EVERY_STAGE
    owner = np.full((shape[0] if staged.any() else 1, shape[1] * shape[2]), -1, dtype=np.int32)
    owner[:, pair[~staged]] = entry[~staged]
    owner[stage[staged], pair[staged]] = entry[staged]
    return owner.reshape(-1, *shape[1:])


def by_triple(owner: Array, values: Array, default: object) -> Array:
    """Each triple's value from its entry, with no stage axis if there is one layer."""
    spread = np.concatenate([values, np.full((1, *values.shape[1:]), default, values.dtype)])[owner]
    return spread[0] if len(owner) == 1 else spread


def transition_table(owner: Array, outcomes: Outcomes) -> Transitions:
    stage, state, action = np.nonzero(owner >= 0)
    entry = owner[stage, state, action]
    counts = np.diff(outcomes.indptr)[entry]
    layers, states, actions = owner.shape
    check_size(layers, states, actions, int(counts.sum()))
    _, picked = entries_of_rows(outcomes.indptr, entry)
    return Transitions.from_entries(
        stage=np.repeat(stage, counts) if layers > 1 else None,
        horizon=layers,
        state=np.repeat(state, counts),
        action=np.repeat(action, counts),
        successor=outcomes.successor[picked],
        probability=outcomes.probability[picked],
        ends=outcomes.ends[picked],
        n_states=states,
        n_actions=actions,
    )
