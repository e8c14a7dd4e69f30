"""All that `compose` learns, and how it writes. It needs no scikit-learn, so it can be served."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from medcycle.model.compose.editor import Editor, Statement
from medcycle.model.compose.subjects import Question


class Composer(BaseModel):
    questions: list[Question]
    thresholds: list[float]  # the chance above which each is answered with yes
    gate: float  # none of the 13 findings is stated unless their chances add up to more
    editor: Editor

    def reports(self, chances: NDArray) -> list[str]:
        """Of [images, questions]."""
        return [self.editor.report(self.statements(row)) for row in chances.tolist()]

    def statements(self, chances: Sequence[float]) -> list[Statement]:
        answers = list(zip(chances, self.thresholds, self.questions, strict=True))
        if np.nansum([chance for chance, _, one in answers if one.is_finding]) <= self.gate:
            answers = [answer for answer in answers if not answer[2].is_finding]
        affirmed = [(chance, question) for chance, least, question in answers if chance > least]
        details = [question for _, question in sorted(affirmed) if question.group]
        return [  # of two values of one group, the likelier comes later and wins
            Statement(name, {one.group: one.value for one in details if one.subject == name})
            for _, (name, group, _) in affirmed
            if not group
        ]
