"""The search for exemplars and counter-exemplars. Each is valid, and the model has confirmed its class."""

import numpy as np

from xaigate.explainers.abele.rules import Rule
from xaigate.explainers.abele.space import LatentSpace, Seen

SHRINKING = (1, 1 / 2, 1 / 4, 1 / 64)  # of the radius, round by round
MARGINS = (0.05, 0.3, 1.0)  # past a counter-rule's thresholds, in standard deviations of the prior
WAYS = 8  # other-class neighbours that are approached
STOPS = (0.3, 0.5, 0.7, 0.85, 0.999)  # on the way to each; the neighbour itself has been scored already


def gather(space: LatentSpace, centres: np.ndarray, rule: Rule, count: int, radius: float) -> Seen:
    """Up to `count` draws that satisfy the rule and get its class: around the first centre, then around the next."""
    found = space.look(centres[:0])
    for attempt, share in enumerate(SHRINKING):
        if missing := count - len(found):
            around = np.resize(centres[: 1 + attempt * 2], (missing + attempt * 2, centres.shape[1]))
            points, valid = space.settle(space.near(around, radius * share), rule)
            seen = space.look(points[valid])
            found += seen[seen.labels == rule.outcome][:missing]
    return found[np.argsort(space.visible_distance(found.points))]


def follow(space: LatentSpace, anchor: np.ndarray, rules: list[Rule]) -> tuple[list[Rule], Seen]:
    """The counter-rules that the model confirms when the anchor steps past their thresholds, and a picture of each."""
    steps, owners = [anchor[None][:0]], []
    for index, rule in enumerate(rules):
        stepped = np.unique(np.concatenate([rule.entered(anchor[None], margin) for margin in MARGINS]), axis=0)
        points, valid = space.settle(stepped, rule)
        steps.append(points[valid])
        owners += [index] * valid.sum()
    points, first = np.unique(np.concatenate(steps), axis=0, return_index=True)
    seen, owner = space.look(points), np.array(owners, dtype=int)[first]
    confirmed = seen.labels == np.array([rule.outcome for rule in rules], dtype=int)[owner]
    return [rules[index] for index in np.unique(owner[confirmed])], _best_of(space, seen[confirmed], owner[confirmed])


def approach(space: LatentSpace, others: np.ndarray, target: int) -> Seen:
    """For each of the nearest neighbours of other classes, the best point on the way to it that has another class."""
    ends = others[np.argsort(space.visible_distance(others))[:WAYS]]
    on_the_way = space.origin + np.array(STOPS, np.float32)[:, None] * (ends[:, None] - space.origin)
    points, valid = space.settle(on_the_way.reshape(-1, len(space.origin)))
    seen, way = space.look(points[valid]), np.flatnonzero(valid) // len(STOPS)
    return _best_of(space, seen[seen.labels != target], way[seen.labels != target])


def ranked(space: LatentSpace, candidates: Seen, count: int, radius: float) -> Seen:
    """Up to `count` of the best candidate's class, topped up with draws around it; then each other class's best."""
    if not len(candidates):
        return candidates
    candidates = candidates[np.argsort(_cost(space, candidates))]
    best = int(candidates.labels[0])
    leading, rest = candidates[candidates.labels == best][:count], candidates[candidates.labels != best]
    anywhere = Rule((), best, space.model.classes[best])
    leading += gather(space, leading.points, anywhere, count - len(leading), radius)
    return leading + rest[np.sort(np.unique(rest.labels, return_index=True)[1])]


def _cost(space: LatentSpace, seen: Seen) -> np.ndarray:
    """A good counter-exemplar looks like the image and is firmly of its own class."""
    shares = seen.probabilities[np.arange(len(seen)), seen.labels] / seen.probabilities.sum(axis=1)
    return space.visible_distance(seen.points) / shares


def _best_of(space: LatentSpace, seen: Seen, groups: np.ndarray) -> Seen:
    order = np.argsort(_cost(space, seen))
    return seen[order[np.unique(groups[order], return_index=True)[1]]]
