"""The `Campaign` class. Each method reads a snapshot or opens a transaction, and delegates to a function."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from designloop.analysis.status import Status
from designloop.campaign import modeling, overview, proposal, snapshots, templates
from designloop.campaign.proposal import DEFAULT_BATCH_SIZE, BatchRequest
from designloop.campaign.types import Progress, Table, ignore_progress
from designloop.campaign.validation import check_positive, check_range
from designloop.campaign.workspace import Workspace
from designloop.chemistry.elements import Basis
from designloop.records import Snapshot
from designloop.spec import Spec
from designloop.spec.load import to_name_tuple
from designloop.storage import corrections
from designloop.storage.queries import Parameters

if TYPE_CHECKING:
    from designloop.analysis.backtest import Backtest
    from designloop.analysis.evaluation import Evaluation
    from designloop.analysis.local_explanation import Explanation
    from designloop.analysis.sweep import Sweep
    from designloop.campaign.runner import RunReport
    from designloop.campaign.studies import DriversByProperty
    from designloop.features.encoder import FeatureSet
    from designloop.ingest.report import IngestReport
    from designloop.labs.lab import LabFunction

# Leaves room below 2**32 for the round or replay number that is added to the seed.
MAX_BASE_SEED = 2**31 - 1


class Campaign:
    """One campaign of a workspace. It keeps no connection open; its tables are pandas DataFrames.

    `basis` ("wt%" or "at%") gives the composition basis of a table that does not state one.
    """

    def __init__(self, name: str, workspace: Workspace) -> None:
        self.name, self.workspace = name, workspace

    def __repr__(self) -> str:
        return f"Campaign({self.name!r}, workspace={str(self.workspace.directory)!r})"

    @classmethod
    def open(cls, name: str, workspace: str | os.PathLike[str] | None = None) -> Self:
        """Open the campaign in `campaigns/NAME.toml`."""
        campaign = cls(name, Workspace(workspace))
        campaign.workspace.read_spec(name)
        return campaign

    @classmethod
    def new(
        cls,
        name: str,
        workspace: Path | str | None = None,
        *,
        example: str | None = None,
        source: Table | None = None,
        maximize: Sequence[str] = (),
        minimize: Sequence[str] = (),
        sheet: str | None = None,
        encoding: str | None = None,
        basis: Basis | None = None,
        balance: str | None = None,
    ) -> Self:
        """Write a campaign file and open it: a draft from the table `source`, an `example`, or a template."""
        if source is not None:
            from designloop.parsing.draft import draft_campaign
            from designloop.parsing.entries import ReadOptions

            options = ReadOptions(sheet=sheet, encoding=encoding)
            maximize, minimize = to_name_tuple(maximize), to_name_tuple(minimize)
            text = draft_campaign(source, maximize, minimize, options, basis=basis, balance=balance)
        else:
            text = templates.TEMPLATE if example is None else templates.read_example_text(example)
        Workspace(workspace).create_campaign(name, text)
        return cls.open(name, workspace)

    @property
    def spec(self) -> Spec:
        """The current campaign file, parsed."""
        return self.workspace.read_spec(self.name)

    @property
    def simulated(self) -> bool:
        """Whether any sample has the note "simulated", as those of the simulated labs do."""
        return self.snapshot().simulated

    def snapshot(self) -> Snapshot:
        """Return the campaign's current samples, results and rounds."""
        return snapshots.load_snapshot(self.workspace, self.name)

    def related(self, spec: Spec) -> tuple[Snapshot, ...]:
        """Return the `learn_from` campaigns, converted to the basis, units and names of `spec`."""
        return snapshots.load_related_snapshots(self.workspace, spec)

    def sql(self, query: str, parameters: Parameters = None) -> pd.DataFrame:
        """Run read-only SQL, or a saved query by name. `$campaign` is bound to this campaign's name."""
        return self.workspace.sql(query, parameters, campaign=self.name)

    def ingest(
        self,
        tables: Table | Sequence[Table],
        *,
        dry_run: bool = False,
        skip_invalid: bool = False,
        replace: bool = False,
        append: bool = False,
        source: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        basis: Basis | None = None,
        columns: Mapping[str, str] | None = None,
        fixed: Mapping[str, Any] | None = None,
    ) -> IngestReport:
        """Store the results in files or DataFrames, atomically. Stored readings are not added again.

        Args:
            source: The source name. Default: the file name; each DataFrame is a separate source.
            replace: The table supersedes everything stored from its source.
            append: Values that differ from those stored from the source are new readings.
            columns: The header of each field that is not recognised by name.
            fixed: Field values for the rows that give none.
        """
        from designloop.campaign.ingestion import ingest_tables
        from designloop.parsing.entries import ReadOptions

        options = ReadOptions(sheet, encoding, dict(columns or {}), dict(fixed or {}), basis)
        return ingest_tables(
            self.workspace,
            self.spec,
            tables,
            options,
            source=source,
            replace=replace,
            append=append,
            skip_invalid=skip_invalid,
            dry_run=dry_run,
        )

    def propose(
        self,
        count: int = DEFAULT_BATCH_SIZE,
        seed: int | None = None,
        candidates: Table | None = None,
        *,
        fixed: Mapping[str, Any] | None = None,
        confirm: str | None = None,
        basis: Basis | None = None,
        mass: float | None = None,
        dry_run: bool = False,
        deliver: Callable[[pd.DataFrame], None] | None = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """Select the next batch, record it as pending unless `dry_run`, and return its run sheet.

        Args:
            seed: Default: the round number.
            candidates: Recipes to select from. Default: the whole search space.
            fixed: Values of elements, process parameters or test conditions, for this batch only.
            confirm: A sample whose recipe is repeated `count` times, each from a new heat.
            mass: The charge in grams; adds the `NAME_grams` columns.
            deliver: Called with the sheet before the commit. If it raises, nothing is recorded.

        Returns:
            A row per sample. `attrs` has the `round` (None if nothing was recorded), the engine's
            `details`, and `remarks` for the user.
        """
        request = BatchRequest(count, seed, candidates, basis, dict(fixed or {}), confirm)
        return proposal.propose_round(self.workspace, self.name, request, mass, dry_run, deliver, progress)

    def pending(self, *, mass: float | None = None) -> pd.DataFrame:
        """Return the run sheet of the proposed samples and requested measurements that await results."""
        return proposal.load_pending_sheet(self.workspace, self.name, mass)

    def front(self, everything: bool = False) -> pd.DataFrame:
        """Return the measured Pareto front, with `chance_on_front` and `best_compromise`.

        `everything` includes the samples outside the ranges, constraints and limits.
        """
        return overview.compute_front(self.workspace, self.snapshot(), everything)

    def status(
        self, *, refresh: bool = False, samples: int | None = None, progress: Progress | None = None
    ) -> Status:
        """Return the campaign's status.

        Args:
            refresh: Fit a model, to recompute the expected gain of the next batch.
            samples: Estimate the `expected_improvement` of each goal, in its unit, from this many samples.
        """
        return overview.compute_campaign_status(self.workspace, self.snapshot(), refresh, samples, progress)

    def predict(
        self,
        recipes: Table,
        *,
        fixed: Mapping[str, Any] | None = None,
        sheet: str | None = None,
        basis: Basis | None = None,
    ) -> pd.DataFrame:
        """Return predictions with 90% intervals, row for row, for a table, a file or one formula.

        `fixed` sets process parameters or test conditions in every row. Other columns are copied.
        """
        from designloop.parsing.entries import ReadOptions

        options = ReadOptions(sheet=sheet, fixed=fixed or {}, basis=basis)
        return modeling.predict_recipes(self.workspace, self.snapshot(), recipes, options)

    def explain_prediction(
        self, recipe: Table, *, fixed: Mapping[str, Any] | None = None, basis: Basis | None = None
    ) -> Explanation:
        """Return each input's contribution to one recipe's predictions, and the nearest measured samples."""
        from designloop.parsing.entries import ReadOptions

        options = ReadOptions(fixed=fixed or {}, basis=basis)
        return modeling.explain_recipe(self.workspace, self.snapshot(), recipe, options)

    def sweep(self, name: str, second: str | None = None, **options: Any) -> pd.DataFrame:
        """Return the table of `vary`: a row per point, with its recipe and predictions."""
        return self.vary(name, second, **options).table

    def vary(
        self,
        name: str,
        second: str | None = None,
        *,
        at: str | None = None,
        points: int = 51,
        ends: tuple[float, float] | None = None,
    ) -> Sweep:
        """Predict along one input or over two, with the others at their means or as in the sample `at`."""
        input_names = [name] if second is None else [name, second]
        return modeling.sweep_inputs(self.workspace, self.snapshot(), input_names, at, points, ends)

    def tolerance(self, sample: str) -> pd.DataFrame:
        """Return each input's window (`low`, `high`) around the sample's recipe in which the limits hold.

        `attrs["yield"]` is the predicted fraction of production within the limits under `[tolerances]`.
        """
        return modeling.compute_tolerance_table(self.workspace, self.snapshot(), sample)

    def diagnostics(self) -> dict[str, Any]:
        """Return the fitted model's diagnostics; empty if there are too few results for a model."""
        model = modeling.load_model(self.workspace, self.snapshot())
        return dict(model.diagnostics) if model else {}

    def get_measured_samples(self) -> pd.DataFrame:
        """Return a row per measured sample: its properties at `design_at`, then its recipe."""
        from designloop.analysis.summary import build_measured_table

        return build_measured_table(self.snapshot())

    def summary(self) -> pd.DataFrame:
        """Return the count, mean, sd, median and extremes of each column of `get_measured_samples`."""
        from designloop.analysis.summary import summarize_table

        return summarize_table(self.get_measured_samples())

    def cleaning(
        self,
        file: Table | None = None,
        properties: Sequence[str] | None = None,
        *,
        basis: Basis | None = None,
    ) -> pd.DataFrame:
        """Count the tests that each cleaning rule excludes, in the store or in `file`. Nothing is stored."""
        from designloop.campaign.studies import count_cleaning_exclusions

        return count_cleaning_exclusions(self.snapshot(), file, properties, basis)

    def evaluate(self, models: Sequence[str] | None = None, **options: Any) -> pd.DataFrame:
        """Return the scores of `compare`: a row per property and model, and one for the mean baseline."""
        return self.compare(models, **options).scores

    def compare(
        self,
        models: Sequence[str] | None = None,
        *,
        split: str = "composition",
        test: Table | None = None,
        basis: Basis | None = None,
        folds: int = 5,
        seed: int | None = None,
        properties: Sequence[str] | None = None,
        clean: bool = False,
        features: FeatureSet = "engine",
        conditions: bool = True,
        warp: bool = True,
        settings: Mapping[str, Any] | None = None,
        tune: Literal["grid", "optuna"] | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """Cross-validate models, or fit them to all the data and score them on `test`.

        With `tune`, each fold is tuned separately; then hyperparameters tuned on all the data are stored.
        """
        from designloop.campaign.studies import Holdout, compare_models
        from designloop.engine.config import EngineConfig

        holdout, progress = Holdout(split, folds, seed, test, basis), progress or ignore_progress
        config = EngineConfig(
            settings=settings or {}, tune=tune, features=features, conditions=conditions, warp=warp
        )
        return compare_models(
            self.workspace, self.snapshot(), models, properties, clean, holdout, config, progress
        )

    def explain(self, properties: Sequence[str] | None = None, **options: Any) -> pd.DataFrame:
        """Return the rankings of `drivers` as one table, with a row per property and input."""
        return self.drivers(properties, **options).ranking

    def drivers(
        self,
        properties: Sequence[str] | None = None,
        *,
        model: str = "xgboost",
        features: FeatureSet = "plain",
        top: int = 3,
        clean: bool = False,
        progress: Progress | None = None,
    ) -> DriversByProperty:
        """Rank each property's inputs by a random forest and by XGBoost, with SHAP values from `model`."""
        from designloop.campaign.studies import rank_inputs

        return rank_inputs(self.workspace, self.snapshot(), properties, clean, features, model, top, progress)

    def run(
        self,
        lab: str | Sequence[str] | LabFunction,
        rounds: int,
        count: int = DEFAULT_BATCH_SIZE,
        *,
        budget: int | None = None,
        seed: int = 0,
        keep_going: bool = False,
        timeout: float | None = None,
        retries: int = 2,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> RunReport:
        """Propose, measure and ingest for `rounds` rounds, or until `budget` samples are used.

        `lab` is a command, a simulated lab such as "sim:ti_heater", or a function from a DataFrame of recipes
        to one of results. Pending samples form the first round. After an error or an interruption, completed
        work stays stored, and the same call resumes the run.
        """
        from designloop.campaign.runner import RunConfig, Runner
        from designloop.labs.lab import open_lab
        from designloop.labs.workers import open_executor

        check_positive(rounds=rounds, count=count, budget=budget)
        check_range("retries", retries, 0, MAX_BASE_SEED)
        check_range("seed", seed, 0, MAX_BASE_SEED)
        adapter = open_lab(self.spec, lab, seed, timeout, remote=scheduler is not None)
        config = RunConfig(rounds, count, budget, seed, keep_going, retries)
        with open_executor(jobs, scheduler) as executor:
            return Runner(self, adapter, config, executor, progress or ignore_progress).run_rounds()

    def backtest(
        self,
        models: Sequence[str] | None = None,
        *,
        seeds: int = 5,
        start: int = 8,
        count: int = DEFAULT_BATCH_SIZE,
        rounds: int = 10,
        seed: int = 0,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> Backtest:
        """Replay the loop on the measured samples, from `start` random ones, against random selection.

        Without `models`, each property uses its declared model. Nothing is stored.
        """
        from designloop.analysis.backtest import create_replay, run_backtest
        from designloop.labs.workers import open_executor

        check_positive(seeds=seeds, start=start, count=count, rounds=rounds)
        check_range("seed", seed, 0, MAX_BASE_SEED)
        replay = create_replay(self.snapshot(), start, count, rounds)
        with open_executor(jobs, scheduler) as executor:
            return run_backtest(
                replay, models, range(seed, seed + seeds), executor, progress or ignore_progress
            )

    def log(self) -> pd.DataFrame:
        """Return every change to the campaign, oldest first."""
        return self.sql("SELECT * EXCLUDE (campaign) FROM events WHERE campaign = $campaign ORDER BY event")

    def undo(self, reason: str | None = None) -> str:
        """Revert the last ingest, round, tuning, cancel or exclude, and return its description."""
        with self.workspace.lock_rounds(self.name), self.workspace.open_transaction(self.spec) as writer:
            return corrections.undo_last_command(writer, reason)

    def cancel(self, *samples: str, reason: str | None = None) -> list[str]:
        """Mark samples as lost or never made, and return those that were not cancelled already."""
        with self.workspace.open_transaction(self.spec) as writer:
            return corrections.cancel_samples(writer, samples, reason)

    def exclude(
        self,
        sample: str,
        property: str | None = None,
        *,
        value: float | None = None,
        reason: str | None = None,
    ) -> int:
        """Exclude a sample's readings (all, one property's, or those of one value), and return the count."""
        with self.workspace.open_transaction(self.spec) as writer:
            return corrections.exclude_readings(writer, sample, property, value, reason)

    def export(self, *, parquet: Path | None = None) -> pd.DataFrame:
        """Return the data as entered, a row per test, and write it to the file `parquet` if that is given.

        Ingesting the table into an empty workspace reproduces the data.
        """
        from designloop.files import write_atomically
        from designloop.storage.export import build_export_table
        from designloop.storage.parquet import write_parquet

        with snapshots.open_history(self.workspace, self.name) as (connection, history):
            table = build_export_table(connection, history)
        if parquet:
            with write_atomically(Path(parquet)) as temporary_path:
                write_parquet(table, temporary_path)
        return table
