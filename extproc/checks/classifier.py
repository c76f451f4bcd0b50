"""The `classifier` check: any ONNX text classifier, run in this process."""

import re

from pydantic import Field

from extproc.checks.base import Check, CheckSettings, Context, Finding
from extproc.checks.model import load_model
from extproc.vocabulary import Stage


class ClassifierSettings(CheckSettings):
    model: str = Field(
        "protectai/deberta-v3-base-prompt-injection-v2",
        min_length=1,
        description="An ONNX text classifier: a Hugging Face name (owner/model[@revision]) or a folder.",
    )
    labels: list[str] = Field(["INJECTION"], min_length=1, description="The model's labels that count as a finding.")
    threshold: float = Field(0.5, gt=0, le=1, description="The least probability that counts.")


class Classifier(Check):
    name = "classifier"
    label = "Classifier"
    description = "Runs a text classifier, such as a prompt-injection or toxicity model, inside the sidecar."
    Settings = ClassifierSettings
    latency_hint = "tens to hundreds of ms for each 400 words"
    remote = True
    in_process = True
    reads_context = False

    def __init__(self, settings: ClassifierSettings) -> None:
        super().__init__(settings)
        self._model = load_model(settings.model, per_token=False)
        columns = {label.casefold(): column for column, label in enumerate(self._model.labels)}
        if unknown := [label for label in settings.labels if label.casefold() not in columns]:
            raise ValueError(
                f"the model {settings.model} has no label {unknown[0]}; "
                f"set `labels` to some of: {', '.join(self._model.labels)}"
            )
        self._columns = sorted({columns[label.casefold()] for label in settings.labels})

    async def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        async for window in self._model.windows(text):
            scores = {column: float(window.scores[column]) for column in self._columns}
            likeliest = max(scores, key=scores.__getitem__)
            # Exclusive labels share one probability: 0.4 "injection" and 0.4 "jailbreak" is 0.8 unwanted.
            score = scores[likeliest] if self._model.multi_label else min(sum(scores.values()), 1.0)
            if score >= self.settings.threshold:
                return [Finding(re.sub(r"\W+", "_", self._model.labels[likeliest]).upper(), score=score)]
        return []
