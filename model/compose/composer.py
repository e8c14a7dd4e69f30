"""Turns probabilities into reports. It needs no scikit-learn, so a served model can use it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from medcycle.model.compose.editor import Editor, Statement
from medcycle.model.compose.subjects import Question


class Composer(BaseModel):
    """Turns the classifier's probabilities into reports, by its thresholds and its editor."""

    questions: list[Question]
    thresholds: list[float]  # the probability above which each question is answered with yes
    gate: float  # none of the 13 findings is stated unless their probabilities add up to more
    editor: Editor

    def reports(self, probabilities: NDArray) -> list[str]:
        """Writes a report for each row of probabilities [images, questions]."""
        return [self.editor.report(self.statements(row)) for row in probabilities.tolist()]

    def statements(self, probabilities: Sequence[float]) -> list[Statement]:
        """Chooses the findings to state for one image, each with its details."""
        answers = list(zip(probabilities, self.thresholds, self.questions, strict=True))
        total = np.nansum([p for p, _, question in answers if question.is_finding])
        affirmed = [
            (p, question)
            for p, threshold, question in answers
            if p > threshold and (total > self.gate or not question.is_finding)
        ]
        # Of two values of one group, the likelier comes later and so replaces the other.
        details = [question for _, question in sorted(affirmed) if question.group]
        return [
            Statement(subject, {one.group: one.value for one in details if one.subject == subject})
            for _, (subject, group, _) in affirmed
            if not group
        ]
