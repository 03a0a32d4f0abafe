"""A questionnaire as it is stored, and the part of it that a reader may see at each step."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field

from xaigate.viewer.site import Asked

Age = Literal["under 25", "25 to 34", "35 to 44", "45 to 54", "55 or over"]
Education = Literal["school", "bachelor's degree", "master's or medical degree", "doctorate"]
Expertise = Literal["medicine or dermatology", "another science", "another field"]
GROUPS = {"age": get_args(Age), "education": get_args(Education), "field": get_args(Expertise)}
STEPS = 4
# What each step asks. Every answer but the first is a rating from 0 to 100.
ITEMS = {1: ("choice",), 2: ("confidence",), 3: ("confidence",), 4: ("exemplars", "counter_exemplars", "trust")}
Rating = Annotated[int, Field(ge=0, le=100, strict=True)]


class Examples(BaseModel):
    name: str = Field(description="Their class.")
    pictures: list[str]


class Puzzle(BaseModel):
    """An unlabelled image. Two exemplars and two counter-exemplars are the options, in the order of their names."""

    image: str
    picture: str
    options: list[Examples]
    truth: str


class Advice(BaseModel):
    """Another image, with the class that the classifier is said to give it."""

    image: str
    picture: str
    overlay: str
    legend: tuple[str, str]
    exemplars: Examples
    counter_exemplars: Examples
    truth: str
    predicted: str  # what the classifier really gives


class Question(BaseModel):
    puzzle: Puzzle
    advice: Advice


class Questionnaire(BaseModel):
    model: str  # its digest
    consent: str
    wrong: int | None
    names: dict[str, str] = {}  # as the settings gave them; every class below goes by its shown name
    overview: list[Examples]
    questions: list[Question]

    @property
    def steps(self) -> int:
        return STEPS * len(self.questions)


class Enrolment(Asked):
    """A group that the reader prefers not to give is null."""

    consent: Literal[True]
    age: Age | None = None
    education: Education | None = None
    field: Expertise | None = None
    scripted: Annotated[bool, Field(description="A trial or a test, which no analysis of real readers counts.")] = False


class Answer(Asked):
    """Step 1 takes `choice`; 2 and 3 take `confidence`; 4 takes `exemplars`, `counter_exemplars` and `trust`."""

    question: int
    step: int
    choice: str | None = None
    confidence: Rating | None = None
    exemplars: Rating | None = None
    counter_exemplars: Rating | None = None
    trust: Rating | None = None


class Step(BaseModel):
    question: int
    step: int
    picture: str
    options: list[Examples] | None = None
    label: str | None = None
    overlay: str | None = None
    legend: tuple[str, str] | None = None
    exemplars: Examples | None = None
    counter_exemplars: Examples | None = None


class WrongAdvice(BaseModel):
    question: int
    picture: str
    label: str
    truth: str
    real_mistake: bool = Field(description="False if the classifier was right, and its second choice was shown.")


class Debrief(BaseModel):
    wrong: WrongAdvice | None = None


class Standing(BaseModel):
    """Either the next step or, after the last, the debrief."""

    questions: int
    scripted: bool
    overview: list[Examples] | None = Field(default=None, description="Images of each class, before the first answer.")
    step: Step | None = None
    debrief: Debrief | None = None


def place(answered: int) -> tuple[int, int]:
    """The question and the step, both from 1, that follow so many answered steps."""
    return answered // STEPS + 1, answered % STEPS + 1


def standing(questionnaire: Questionnaire, answered: int, scripted: bool) -> Standing:
    """All that a reader is ever sent. It is built up field by field, so a stored field is not shown by default."""
    shown = Standing(questions=len(questionnaire.questions), scripted=scripted)
    if answered == questionnaire.steps:
        shown.debrief = _debrief(questionnaire)
    else:
        shown.step = _step(questionnaire, *place(answered))
        shown.overview = None if answered else questionnaire.overview
    return shown


def _step(questionnaire: Questionnaire, question: int, step: int) -> Step:
    asked = questionnaire.questions[question - 1]
    if step == 1:
        return Step(question=question, step=step, picture=asked.puzzle.picture, options=asked.puzzle.options)
    advice = asked.advice
    shown = Step(question=question, step=step, picture=advice.picture, label=advice.exemplars.name)
    if step > 2:
        shown.overlay, shown.legend = advice.overlay, advice.legend
        shown.exemplars, shown.counter_exemplars = advice.exemplars, advice.counter_exemplars
    return shown


def _debrief(questionnaire: Questionnaire) -> Debrief:
    if questionnaire.wrong is None:
        return Debrief()
    advice = questionnaire.questions[questionnaire.wrong - 1].advice
    return Debrief(
        wrong=WrongAdvice(
            question=questionnaire.wrong,
            picture=advice.picture,
            label=advice.exemplars.name,
            truth=advice.truth,
            real_mistake=advice.predicted != advice.truth,
        )
    )
