"""Builds what describes runs in MLflow: tags, inputs, descriptions and saved chart views."""

import json
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence

from mlflow.entities import Dataset, DatasetInput, InputTag

from medcycle.harness.disk.record import Entry
from medcycle.harness.plan.plan import Plan
from medcycle.harness.plan.space import START_FROM
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.trial.protocol import describe_changes, selection_metric
from medcycle.model.config.decoding import DecoderConfig, is_loss_weight
from medcycle.model.data.corpus.parts import Corpus, EvaluationSet
from medcycle.model.data.corpus.seen import UNKNOWN_DATA
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.files import digest
from medcycle.model.reporter import NOTICE
from medcycle.model.scoring.clinical import undetected_sentence
from medcycle.model.scoring.defects import DEFECTS_VERSION
from medcycle.model.scoring.scorer import lower_is_better
from medcycle.registry import additions
from medcycle.results import store
from medcycle.results.tables.summary import short_value
from medcycle.results.tables.winner import input_flags

DEVICE = "medcycle.device"
LOSS = "loss."
DESCRIPTION = "mlflow.note.content"
VIEW_TAG = "mlflow.sharedViewState."
GUIDE = """\
The tables are in this run's artifacts: open `results.html`. Each trial is a child run, whose \
artifacts hold its reports under `val` and `test`. Its metrics are named as follows.

| Metrics | Are |
|---|---|
| `loss/` | unweighted losses by step |
| `val/` | validation scores by step |
| `chosen/` | validation scores of the checkpoint that was kept |
| `test/` | that checkpoint's test scores |
| `control/` | the scores of the controls |"""


def sweep_tags(plan: Plan, name: str) -> dict[str, str]:
    """Returns the tags that a sweep and all its trials share: its settings and its data."""
    return {
        "mlflow.source.name": f"medcycle {plan.space_name}",  # else the UI hides the commit
        store.SWEEP: name,
        store.SPACE: plan.space_name,
        store.PRESET: plan.preset,
        store.RECIPE: plan.recipe,
        store.CHANGES: describe_changes(_plugin_losses(plan) | dict(plan.changes)),
        store.DATA: plan.corpus.description,
        store.SOURCES: plan.sources.to_json(),
        store.FINGERPRINT: plan.corpus.fingerprint,
        store.SYNTHETIC: store.parameter_text(plan.corpus.synthetic),
        **({store.INHERITED_TEXT: "true"} if plan.inherits_real_text else {}),
    }


def _plugin_losses(plan: Plan) -> dict[str, object]:
    """Returns the plug-in losses that are on by default, with their weights.

    A default weight changes the model as much as a flag does, so captions must name it.
    """
    added = (one for one in additions("loss").values() if one.plugin and one.weight)
    configs = (one for one in plan.known_configs() if isinstance(one, DecoderConfig))
    used = {name for config in configs for name in config.loss.registered}
    return {LOSS + one.name: one.weight for one in added if one.name in used}


def definition(plan: Plan, finalists: Mapping[str, list[str]]) -> store.Definition:
    """Describes a sweep's arms, search and table layout, for building its tables later."""
    space = plan.space
    arms = plan.space.all_arms()
    return store.Definition(
        title=space.title or plan.space_name,
        arms=list(arms),
        seeds=space.seeds,
        search={
            name: {
                key: value for key, value in bounds.model_dump().items() if value not in (None, {})
            }
            for name, bounds in space.search.items()
        },
        objective=selection_metric(plan.base),
        objectives=plan.objectives if space.search else [],
        changes={name: arm.changes for name, arm in arms.items()},
        skipped=dict(plan.skipped),
        finalists=dict(finalists),
        defect_limit=plan.base.score.defect_limit,
        ticks=_ticks(plan) | _paired_tick(plan),
        rows=space.table.rows,
        metrics=plan.columns,
        plugin_metrics=list(additions("metric")),
        lower_is_better=lower_is_better(),
        test_sets=[test.name for test in plan.corpus.tests if space.test],
    )


def _ticks(plan: Plan) -> dict[str, str]:
    """Returns the table's tick columns. If one is a loss, every loss in use gets one."""
    ticks = plan.space.table.ticks
    if not any(name.startswith(LOSS) for name in ticks):
        return ticks
    values = (item for config in plan.known_configs() for item in config.flat().items())
    used = (name for name, value in values if is_loss_weight(name) and value and name not in ticks)
    return ticks | {name: f"L_{name.removeprefix(LOSS)}" for name in used}


def _paired_tick(plan: Plan) -> dict[str, str]:
    """Returns a tick column for pairs, if the table mixes paired and unpaired arms."""
    table = plan.space.table
    paired = {config.pairs.share > 0 for config in plan.configs.values()}
    shown = "pairs.share" in (*table.ticks, *table.rows, *plan.space.search)
    return {"pairs.share": "Paired"} if len(paired) > 1 and not shown else {}


def trial_tags(plan: Plan, entry: Entry, selection: Selection) -> dict[str, str]:
    """Returns a trial's own tags: its arm, role, data and drawn settings."""
    arm = plan.arms[entry.arm]
    origin = selection.origin
    own = {**arm.changes, **entry.drawn}
    trained_on = {name for names in origin.values() for name in names.split(",")}
    inherited, had_pairs = plan.seen_before(entry.arm)
    model = plan.configs[entry.arm].start_from
    parent = plan.parents.get(model)
    tags = {
        store.STARTED_FROM: f"{arm.start_from}-seed{entry.seed}" if arm.start_from else model,
        store.PARENT_DIGEST: parent.digest if parent else "",
        store.PARENT_RUN: parent.run if parent else "",
        store.INHERITED_DATA: ",".join(sorted(inherited)),
        store.INHERITED_PAIRS: "true" if had_pairs else "",
        store.ARM: entry.arm,
        store.NUMBER: str(entry.number),
        store.ROLE: entry.role,
        store.FINGERPRINT: selection.fingerprint,
        store.DEFECT_RULES: DEFECTS_VERSION,
        store.IMAGES_FROM: origin["images"],
        store.REPORTS_FROM: origin["reports"],
        store.PAIRS_FROM: origin.get("pairs"),
        store.TRANSLATOR: origin.get("translator"),
        store.FINALIST_OF: entry.finalist_of,
        store.REUSED: entry.reused,
        store.DRAWN: json.dumps(entry.drawn) if entry.role != "arm" and plan.space.search else None,
        store.RECIPE_SETTINGS: json.dumps(plan.layers.above_preset(own)),
    }
    if entry.role != "search":
        tags |= tested_tags(plan.corpus.tests, trained_on | inherited)
    return {name: value for name, value in tags.items() if value}


def tested_tags(tests: Iterable[EvaluationSet], trained_on: Collection[str]) -> dict[str, str]:
    """Returns tags that say whether each test set is zero-shot, and the papers' split."""
    tags = {}
    for test in tests:
        zero_shot = test.zero_shot and not {test.name, test.family, UNKNOWN_DATA} & {*trained_on}
        tags[store.zero_shot_tag(test.name)] = store.parameter_text(zero_shot)
        tags[store.papers_split_tag(test.name)] = store.parameter_text(test.papers)
        if test.conventions:
            tags[f"medcycle.conventions.{test.name}"] = test.conventions
    return tags


def datasets(corpus: Corpus, selection: Selection, tested: bool) -> list[DatasetInput]:
    """Describes a trial's training, validation and test data as MLflow inputs."""
    origin = selection.origin
    fingerprint = selection.fingerprint
    parts: list[tuple[str, str, int, str]] = [
        (f"{origin['images']} images", "training", selection.image_count, fingerprint),
        (f"{origin['reports']} reports", "training", len(selection.report_texts), fingerprint),
        ("pairs", "training", len(selection.pair_texts), fingerprint),
    ]
    tests = [("test", test) for test in corpus.tests if tested]
    for use, part in [("validation", corpus.val), *tests]:
        content = digest([[case.id, case.reference] for case in part.cases])
        parts.append((f"{part.name} {use}", use, len(part.cases), content))
    return [
        DatasetInput(
            Dataset(name, content, "local", "{}", profile=json.dumps({"num_rows": rows})),
            [InputTag("mlflow.data.context", use)],
        )
        for name, use, rows, content in parts
        if rows
    ]


def sweep_description(plan: Plan, links: Mapping[str, str]) -> str:
    """Returns the Markdown atop a sweep's page: links, title and a guide to metrics."""
    title = as_text(plan.space.title or plan.space_name)
    linked = " ".join(f"[{words}]({link})." for words, link in links.items())
    return f"{linked} **{title}** on {as_text(plan.corpus.description)}.\n\n{GUIDE}"


def trial_description(plan: Plan, entry: Entry, tested: bool, tags: Mapping[str, str]) -> str:
    """Returns the Markdown atop a trial's page: what it changes, and how to rerun it.

    `tags` name the sweep's data and plug-ins.
    """
    arm = plan.arms[entry.arm]
    differences = [
        f"{name} = {short_value(value)}" for name, value in {**arm.changes, **entry.drawn}.items()
    ]
    lines = [
        f"Sets {', '.join(differences)}." if differences else "Has the sweep's own settings.",
        arm.start_from and f"Goes on from {arm.start_from}-seed{entry.seed}.",
        entry.finalist_of and f"Is a seed of {entry.finalist_of}, to be scored on test.",
        entry.reused and f"Trained once already, as {entry.reused}: the curves are from then.",
        "To run it again:",
    ]
    command = rerun_command(plan, entry, tested, tags)
    # Inline code wraps. A fenced line would push the rest of MLflow's page off the screen.
    ticks = _backticks(command, at_least=1)
    return f"{as_text(' '.join(filter(None, lines)))}\n\n{ticks} {command} {ticks}"


def model_description(
    plan: Plan,
    sweep: str,
    trial: str,
    scores: Mapping[str, float],
    undetected: Sequence[str],
    tracker: Tracker,
) -> str:
    """Returns the Markdown atop a model's page: what it is, its scores, limits and command."""
    sentences = [f"{trial}, the best seed of the sweep {sweep}, on {plan.corpus.description}."]
    prefixes = {f"Test scores on {t.name}": store.test_prefix(t.name) for t in plan.corpus.tests}
    for title, prefix in (prefixes | {"Validation scores": store.CHOSEN}).items():
        if own := [f"{m} {scores[prefix + m]:z.3f}" for m in plan.columns if prefix + m in scores]:
            sentences.append(f"{title}: {', '.join(own)}.")
    sentences += [undetected_sentence(undetected, "it"), NOTICE]
    words = ["medcycle", "generate", f"{sweep}/{trial}", "IMAGES", "--runs", str(tracker.out)]
    words += ["--tracking-uri", "URI"] if tracker.remote else []
    for plugin in json.loads(tracker.code.get(store.PLUGINS, "{}")):
        words += ["--plugin", plugin]
    command = shlex.join(words)
    ticks = _backticks(command, at_least=1)
    text = as_text(" ".join(filter(None, sentences)))
    return f"{text}\n\nTo write reports: {ticks} {command} {ticks}"


def rerun_command(plan: Plan, entry: Entry, tested: bool, tags: Mapping[str, str]) -> str:
    """Returns a shell command that runs one trial again.

    `train` starts afresh and scores on test, so any other trial needs a small search space.
    """
    arm = plan.arms[entry.arm]
    own = plan.layers.above_recipe({**arm.changes, **entry.drawn})
    flags = [*input_flags(tags), "--preset", plan.preset, "--recipe", plan.recipe]
    flags += ["--out", "rerun", "--set", f"seed={entry.seed}"]
    if tested and not arm.start_from:
        sets = (("--set", f"{name}={store.parameter_text(value)}") for name, value in own.items())
        return shlex.join(["medcycle", "train", *flags, *(word for pair in sets for word in pair)])
    arms = {entry.arm: own}
    name = entry.arm
    while earlier := plan.arms[name].start_from:
        arms[name][START_FROM] = earlier  # in place of any model that the first arm names
        arms = {earlier: plan.layers.above_recipe(plan.arms[earlier].changes), **arms}
        name = earlier
    space = shlex.quote(json.dumps({"test": tested, "arms": arms}, ensure_ascii=False))
    sweep = shlex.join(["medcycle", "sweep", "--space", "rerun.yaml", *flags])
    return f"printf %s {space} > rerun.yaml && {sweep}"


def fenced(text: str) -> str:
    """Wraps text in a Markdown code block that nothing in the text can close."""
    fence = _backticks(text, at_least=3)
    return f"{fence}\n{text}\n{fence}"


def _backticks(text: str, at_least: int) -> str:
    """Returns a run of backticks longer than any in the text."""
    return "`" * max(at_least, 1 + max(map(len, re.findall("`+", text)), default=0))


def as_text(text: str) -> str:
    """Escapes text so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]#|!~])", r"\\\1", text).replace("&", "&amp;").replace("<", "&lt;")


def save_views(tracker: Tracker, plan: Plan, sweep: str, key: str) -> dict[str, str]:
    """Saves chart views of a sweep's curves, and returns their links by label.

    A view is an experiment's tag, as the UI's Share button writes it. A filter in the link itself
    would become the browser's default for the whole experiment. `key` tells this sweep's views from
    others'.
    """
    roles = {"arm": "Compare the trials' curves"}
    if plan.space.search:
        roles = {"finalist": "Compare the finalists' curves"} if plan.space.finalists else {}
        roles["search"] = "Compare the search trials' curves"
    links = {}
    for role, words in roles.items():
        name = f"{key}-{role}"
        view = {
            "searchFilter": f"tags.`{store.SWEEP}` = '{sweep}' and tags.`{store.ROLE}` = '{role}'",
            # Sorted by date, the UI folds the trials away under their sweep, and charts none.
            "orderByKey": "tags.`mlflow.runName`",
            "orderByAsc": True,
            "runsHiddenMode": "SHOW_ALL",
            "chartsSearchFilter": f"^loss/|^val/{selection_metric(plan.base)}$",
            "compareRunCharts": [],
            "compareRunSections": [
                {"uuid": each, "name": each, "display": True, "isReordered": False, "columns": 2}
                for each in ("loss", "val")
            ],
            "isAccordionReordered": True,
        }
        tracker.client.set_experiment_tag(tracker.experiment, VIEW_TAG + name, json.dumps(view))
        links[words] = tracker.page(compareRunsMode="CHART", viewStateShareKey=name)
    return links
