"""From a parsed description to a model's arguments."""

from typing import Any

import numpy as np

from lbopt.base.arrays import Array, pointers
from lbopt.base.errors import ModelError
from lbopt.formats import assembly
from lbopt.formats.assembly import (
    EVERY_STAGE,
    OPTIONS_VERSION,
    VERSIONS,
    Outcomes,
    shown,
    suggestion,
)
from lbopt.formats.description.families import read_rewards
from lbopt.formats.description.fields import Fields, to_flag, to_name
from lbopt.formats.description.labels import Labels, read_labels
from lbopt.formats.description.options import read_options
from lbopt.formats.description.values import Values
from lbopt.formats.numbers import to_count, to_number
from lbopt.mdp.inputs import check_size

KEYS = (
    "version",
    "description",
    "horizon",
    "states",
    "actions",
    "initial",
    "terminal",
    "reward_family",
    "transitions",
    "bound_options",
    "reward_follows_successor",
    "precision",
    "grid_shape",
    "warnings",
    "$schema",
)
ENTRY_KEYS = (
    "state",
    "action",
    "stage",
    "next",
    "end",
    "reward",
    "sigma",
    "atoms",
    "weights",
    "available",
)


def description_arguments(tree: Any, horizon: int | None) -> dict[str, Any]:
    top = _top(tree)
    listed = top.required("transitions")
    if not isinstance(listed, list) or not listed:
        remedy = "Give a list of entries such as {state: a, action: go, next: b, reward: 1}"
        raise top.fault("transitions", f"transitions is {shown(listed or None)}", remedy)
    entries = [Fields(node, f"transitions[{i}]", ENTRY_KEYS) for i, node in enumerate(listed)]
    origins, choices = ([e.one(key, to_name) for e in entries] for key in ("state", "action"))
    moves = [
        [(key, *move) for key in ("next", "end") for move in entry.distribution(key).items()]
        for entry in entries
    ]
    targets = [name for move in moves for _, name, _ in move]
    states, state_notes = read_labels(top, "state", origins + targets)
    actions, action_notes = read_labels(top, "action", choices)
    shape = (_horizon(top, entries, horizon), states.count, actions.count)
    check_size(*shape)
    state = np.array([states.find(e, "state", x) for e, x in zip(entries, origins, strict=True)])
    action = np.array([actions.find(e, "action", x) for e, x in zip(entries, choices, strict=True)])
    slots = _slots(entries, state * actions.count + action, shape[0])

    def owners(given: list[bool]) -> Array:
        index, stage, pair = slots[:, np.array(given)[slots[0]]]
        return assembly.owners(index, stage, pair, shape)

    terminal = _terminal(top, entries, moves, states, state)
    flags = np.array([entry.optional("available", to_flag) is not False for entry in entries])
    # For each triple, the entry that applies, and the one that gives its successors.
    owner, move_owner = owners([True] * len(entries)), owners([bool(move) for move in moves])
    available = assembly.by_triple(owner, flags, False)
    owner, moving, played = np.broadcast_arrays(owner, move_owner, available & ~terminal[:, None])
    for index in owner[played & (moving < 0)][:1]:
        raise entries[index].fault(None, "there is no next", "Say where the action leads")
    outcomes, notes = assembly.normalised(
        _outcomes(entries, moves, states),
        np.bincount(moving[played], minlength=len(entries)) > 0,
        lambda index: entries[index].where(),
    )
    notes += state_notes + action_notes
    initial, start_notes = _initial(top, states, 0 if "states" in top else int(state[0]))
    values = Values(states, actions, shape[0], played, top.optional("horizon", to_count))
    return {
        "P": assembly.transition_table(move_owner, outcomes),
        **read_rewards(top, entries, owners),
        assembly.UNDECLARED: "states" not in top,
        "horizon": shape[0],
        "initial": initial,
        "available": available,
        "terminal": terminal,
        "state_names": states.names,
        "action_names": actions.names,
        "reward_follows_successor": bool(top.optional("reward_follows_successor", to_flag)),
        "precision": top.optional("precision", to_number),
        "grid_shape": top.several("grid_shape", to_count) or None,
        "warnings": [*top.several("warnings", to_name), *start_notes, *notes],
        "bound_options": read_options(top.node.get("bound_options", {}), values),
    }


def _top(tree: Any) -> Fields:
    if isinstance(tree, dict):
        # The version comes first, since a later one may have keys that this one lacks.
        if "version" not in tree:
            raise ModelError(
                "The key 'version' is missing. "
                f"Start a model with version: {2 if 'bound_options' in tree else 1}."
            )
        if (version := to_count(tree["version"])) not in VERSIONS:
            raise ModelError(
                f"The version is {shown(tree['version'])}, and this lbopt reads versions 1 and 2. "
                "Correct it, or upgrade lbopt."
            )
        if "bound_options" in tree and version != OPTIONS_VERSION:
            raise ModelError("Version 1 has no bound_options. Start the model with version: 2.")
    return Fields(tree, "", KEYS)


def _horizon(top: Fields, entries: list[Fields], asked: int | None) -> int:
    own = top.optional("horizon", to_count)
    if own == 0:
        raise top.fault("horizon", "horizon is 0", "Give a whole number of at least 1")
    if own and asked and own != asked and any("stage" in entry for entry in entries):
        problem = f"the entries' stages are for the horizon {own}, not {asked}"
        raise top.fault("horizon", problem, "Leave the option out, or edit the file")
    if (horizon := asked or own) is None:
        raise ModelError("There is no horizon. Add the key, or pass horizon= (--horizon).")
    return horizon


def _slots(entries: list[Fields], pairs: Array, horizon: int) -> Array:
    """Rows of entry, stage and pair, with a column for each stage that an entry lists."""
    taken: dict[tuple[int, int], int] = {}
    for index, (entry, pair) in enumerate(zip(entries, pairs.tolist(), strict=True)):
        stages = entry.several("stage", to_count) if "stage" in entry else [EVERY_STAGE]
        if not stages or max(stages) >= horizon:
            problem = f"stage is {shown(max(stages, default=None))}"
            raise entry.fault("stage", problem, f"Stages count from 0 to {horizon - 1}")
        for stage in stages:
            if (other := taken.setdefault((stage, pair), index)) != index:
                problem = f"this repeats the entry at {entries[other].where()}"
                raise entry.fault(None, problem, "Give one entry, with every successor under next")
    return np.array([(index, *slot) for slot, index in taken.items()]).T


def _terminal(
    top: Fields, entries: list[Fields], moves: list[Any], states: Labels, state: Array
) -> Array:
    """The mask of terminal states. A typo in a count is refused before anything is allocated."""
    ending = {states.find(top, "terminal", x) for x in top.several("terminal", to_name)}
    known = ending | set(state.tolist())
    for entry, move, origin in zip(entries, moves, state, strict=True):
        if origin in ending and "available" not in entry:
            remedy = "Remove the entry, or take the state out of terminal"
            raise entry.fault(None, "the state is terminal, so this is never played", remedy)
        for key, name, _ in move:
            if states.find(entry, key, name) not in known:
                acting = [str(states.label(index)) for index in np.unique(state)]
                problem = f"{shown(name)} has no entries, so it is likely a typo"
                remedy = "If the episode ends there, list it in terminal"
                raise entry.fault(key, problem + suggestion(name, acting), remedy)
    if len(known) < states.count:
        idle = next(index for index in range(states.count) if index not in known)
        problem = f"no action is available in state {states.label(idle)!r}, which has no entries"
        remedy = "Give it an entry, list it in terminal, or correct states"
        raise top.fault("states", problem, remedy)
    terminal = np.zeros(states.count, dtype=bool)
    terminal[list(ending)] = True
    return terminal


def _outcomes(entries: list[Fields], moves: list[Any], states: Labels) -> Outcomes:
    flat: list[Any] = [
        (entry, *item) for entry, move in zip(entries, moves, strict=True) for item in move
    ]
    return Outcomes(
        pointers(np.array([len(move) for move in moves])),
        np.array([states.find(entry, key, name) for entry, key, name, _ in flat], dtype=np.int64),
        np.array([probability for *_, probability in flat], dtype=np.float64),
        np.array([key == "end" for _, key, _, _ in flat], dtype=bool),
    )


def _initial(top: Fields, states: Labels, first: int) -> tuple[Any, list[str]]:
    if "initial" not in top:
        return np.arange(states.count) == first, [assembly.start_note(states.label(first))]
    starts = _outcomes(
        [top], [[("initial", *x) for x in top.distribution("initial").items()]], states
    )
    starts, notes = assembly.normalised(
        starts, np.ones(1, dtype=bool), lambda _: f"{top.where('initial')} initial".strip()
    )
    return np.bincount(starts.successor, starts.probability, states.count), notes
