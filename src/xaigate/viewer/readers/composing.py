"""Choosing a questionnaire's images from the test split, and explaining them with ABELE."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from xaigate.errors import BadInput, require
from xaigate.explainers.abele import Abele, AbeleExplanation
from xaigate.plots.overlays import overlay
from xaigate.progress import track
from xaigate.viewer.answers import ABELE_LEGEND, EXEMPLARS, Prediction
from xaigate.viewer.pictures import as_png
from xaigate.viewer.readers.questionnaire import Advice, Examples, Puzzle, Question, Questionnaire
from xaigate.viewer.readers.settings import ReaderSettings
from xaigate.viewer.workbench import NO_DATA, Picture, Workbench

OF_EACH_OPTION, OF_EACH_CLASS = 2, 3
TRIES = 20  # explanations for each image that is needed


@dataclass(frozen=True)
class Explained:
    case: Picture
    truth: str
    predicted: str
    attribution: np.ndarray
    exemplars: Examples
    counter_exemplars: Examples  # of one class


def compose(bench: Workbench, settings: ReaderSettings) -> Questionnaire:
    """Each question has two images, so that its later steps cannot give away its first."""
    require(bench.data is not None, NO_DATA)
    names = settings.shown_names(bench.model.classes)
    pool = _Pool(bench, names)
    wrong = [_wrong_case(pool)] if settings.wrong else []
    needed = 2 * settings.questions - len(wrong)
    cases = list(track(islice(pool.explained(needed, right=True), needed), "Explaining", needed))
    require(
        len(cases) == needed,
        f"{settings.questions} questions need {needed} test images of different patients, each classified correctly "
        f"before and after reconstruction, with {EXEMPLARS} exemplars and {OF_EACH_OPTION} counter-exemplars of one "
        f"class. {len(cases)} were found. "
        "Lower readers.questions, or train the classifier or the autoencoder further.",
    )
    # The pool gives the classes in turn, which a reader could learn.
    cases = [cases[index] for index in np.random.default_rng(bench.seed).permutation(needed)]
    puzzles, advice = cases[: settings.questions], cases[settings.questions :]
    if settings.wrong:
        advice.insert(settings.wrong - 1, *wrong)
    return Questionnaire(
        model=bench.digest,
        consent=settings.consent_text(),
        wrong=settings.wrong,
        names=settings.names,
        overview=_overview(bench, names),
        questions=[Question(puzzle=_puzzle(a), advice=_advice(b)) for a, b in zip(puzzles, advice, strict=True)],
    )


class _Pool:
    """Gives no patient twice."""

    def __init__(self, bench: Workbench, names: dict[str, str]) -> None:
        offer = bench.offers[bench.explainer]
        require(offer.missing is None, f"The reader study needs ABELE. {offer.missing}")
        if not isinstance(offer.explainer, Abele):
            raise BadInput("The reader study shows exemplars, so it needs explainer=abele.")
        self._bench, self._abele, self._names = bench, offer.explainer, names
        self._taken: set[int] = set()

    def explained(self, wanted: int, right: bool, runner_up: bool = False) -> Iterator[Explained]:
        """Images that the model gets right, or wrong; explained for its class, or for its second choice."""
        bench, classes, names = self._bench, self._bench.model.classes, self._names
        for case, answer, group in islice(self._candidates(right), TRIES * wanted):
            others = [name for name in classes if name != answer.predicted]
            shown = max(others, key=answer.probabilities.__getitem__) if runner_up else answer.predicted
            found = bench.explain(self._abele, bench.model, case, classes.index(shown))
            assert isinstance(found, AbeleExplanation)
            best = found.counter_exemplars[np.equal(found.counter_classes, found.counter_classes[:1])]
            if found.keeps_class and len(found.exemplars) >= EXEMPLARS and len(best) >= OF_EACH_OPTION:
                self._taken.add(group)
                alike = _examples(names[shown], found.exemplars)
                counter = _examples(names[classes[found.counter_classes[0]]], best)
                yield Explained(
                    case, names[str(case.label)], names[answer.predicted], found.attribution, alike, counter
                )

    def _candidates(self, right: bool) -> Iterator[tuple[Picture, Prediction, int]]:
        bench = self._bench
        assert bench.data is not None
        for row in bench.order.get("test", ()):
            if (group := bench.data.manifest["group"].iloc[row]) not in self._taken:
                case = bench.case(row)
                answer = Prediction.of(bench.model.signature, bench.model.predict(case.pixels[None])[0])
                if not answer.unknown and (answer.predicted == case.label) == right:
                    yield case, answer, group


def _wrong_case(pool: _Pool) -> Explained:
    """One of the classifier's own mistakes, as in the paper; failing that, its second choice for an image."""
    if found := next(chain(pool.explained(1, right=False), pool.explained(1, right=True, runner_up=True)), None):
        return found
    raise BadInput("No test image has the exemplars and counter-exemplars for a wrong case. Set readers.wrong=null.")


def _examples(name: str, pictures: Iterable[np.ndarray]) -> Examples:
    return Examples(name=name, pictures=[as_png(picture) for picture in pictures])


def _first(examples: Examples, count: int) -> Examples:
    return Examples(name=examples.name, pictures=examples.pictures[:count])


def _puzzle(found: Explained) -> Puzzle:
    options = [_first(examples, OF_EACH_OPTION) for examples in (found.exemplars, found.counter_exemplars)]
    return Puzzle(
        image=found.case.id,
        picture=as_png(found.case.pixels),
        options=sorted(options, key=lambda option: option.name),
        truth=found.truth,
    )


def _advice(found: Explained) -> Advice:
    return Advice(
        image=found.case.id,
        picture=as_png(found.case.pixels),
        overlay=as_png(overlay(found.case.pixels, found.attribution)),
        legend=ABELE_LEGEND,
        exemplars=_first(found.exemplars, EXEMPLARS),
        counter_exemplars=_first(found.counter_exemplars, 1),
        truth=found.truth,
        predicted=found.predicted,
    )


def _overview(bench: Workbench, names: dict[str, str]) -> list[Examples]:
    """From the training split, which shares no patient with the questions."""
    data, rows = bench.data, bench.order.get("train", np.empty(0, int))
    assert data is not None
    chosen = data.manifest.iloc[rows].groupby("label").head(OF_EACH_CLASS)
    return [_examples(names[name], map(data.image, found.index)) for name, found in chosen.groupby("label")]
