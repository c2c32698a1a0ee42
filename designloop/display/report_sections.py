"""The sections of the report. Each method yields its blocks, or none if it does not apply."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from designloop.analysis.importance import Drivers
from designloop.analysis.progress import join_forecast_results
from designloop.analysis.sample_tables import build_sample_table
from designloop.campaign import Campaign
from designloop.display import layouts, messages
from designloop.display.columns import get_column_units
from designloop.display.figures.campaign import plot_curves, plot_forecasts, plot_front, plot_progress
from designloop.display.figures.data import plot_parity
from designloop.display.figures.importance import plot_drivers
from designloop.display.figures.sweep import plot_sweep
from designloop.display.figures.tolerance import plot_tolerance
from designloop.display.html_page import Block, CodeBlock, TableBlock, create_image_block, create_table_block
from designloop.display.numbers import format_censored, format_count
from designloop.display.run_sheet import get_action_columns
from designloop.errors import DataError, DesignLoopError, ModelError
from designloop.outcomes.values import compute_sample_values, get_uncensored_values, pool_recipe_values

MAX_SWEEP_COUNT = 3
MAX_EXPANDED_ROWS = 30
TWO_FOLD_SAMPLE_COUNT = 1000
"""From this many samples, fits are slow and two folds suffice."""
# `run` ingests each lab response from a temporary file, whose name is meaningless to a reader.
SOURCES_QUERY = """
    select case
            when not regexp_matches(coalesce(source_file, ''), '^(lab|simulated)-.+-[0-9a-f]{8}[.]csv$')
                then coalesce(source_file, 'a table given in Python')
            when starts_with(source_file, 'lab') then 'the lab of an unattended run'
            else 'the simulated lab'
        end as source,
        count(distinct sample) as samples, count(*) as readings
    from measurements where campaign = $campaign group by all order by 1
"""


class ReportSections:
    """The data of one report.

    `properties` names the scored properties that have results or, without any, all that have results.
    `recommended_sample` is None without a front.
    """

    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.snapshot, self.pending = campaign, campaign.snapshot(), campaign.pending()
        self.spec, self.status = self.snapshot.spec, campaign.status()
        if self.spec.goals and len(self.status.front) and self.status.outlook.gain is None:
            # No batch exists if the space or the budget is exhausted; the gain then stays unknown.
            with suppress(DesignLoopError):
                self.status = campaign.status(refresh=True)
        self.front = self.status.front
        self.recommended_sample = next(iter(self.front["sample"][self.front["best_compromise"]]), None)
        values = compute_sample_values(self.snapshot).dropna(axis=1, how="all")
        measured = [
            n for n in values if self.spec.get_operands(n) and self.spec.properties[n].model != "none"
        ]
        self.properties = [p.name for p in self.spec.scored_properties if p.name in measured] or measured

    @cached_property
    def tolerance(self) -> pd.DataFrame | None:
        """The recommendation's production windows; None without limits or without a model of them."""
        if self.recommended_sample and any(p.has_limits for p in self.spec.properties.values()):
            with suppress(ModelError, DataError):
                return self.campaign.tolerance(self.recommended_sample)
        return None

    @cached_property
    def drivers(self) -> dict[str, Drivers]:
        return self.campaign.drivers(self.properties)

    def build_front(self) -> Iterator[Block]:
        if not self.spec.scored_properties:
            return
        if self.properties:
            caption = "The front holds the recipes within the ranges and limits that no other one dominates."
            if self.status.counts["usable"] < self.status.counts["measured"] and len(self.front):
                caption += " Samples far outside them may lie off the plot."
            yield create_image_block(plot_front(self.snapshot, self.front, self.pending), caption)
        if len(self.front):
            yield self._create_table(layouts.layout_front(self.spec, self.front), "recipe")
            yield messages.describe_front_columns(self.spec, self.front)

    def build_tolerance(self) -> Iterator[Block]:
        if self.tolerance is not None and not self.tolerance.attrs["violated"]:
            caption = messages.describe_tolerance(self.spec, self.tolerance)
            yield create_image_block(plot_tolerance(self.spec, self.tolerance), caption)

    def build_pending(self) -> Iterator[Block]:
        spec, pending = self.spec, self.pending
        if pending.empty:
            return
        advice = layouts.layout_advice(spec, pending).drop(columns="sample")
        tables = [layouts.layout_recipes(spec, pending), pending[get_action_columns(spec, pending)], advice]
        yield self._create_table(pd.concat(tables, axis=1), "sample")
        forecasts = layouts.layout_forecasts(spec, pending)
        if not (forecasts := forecasts[forecasts.any(axis=1)]).empty:
            yield "Their predictions, with 90% intervals for a new measurement:"
            yield self._create_table(pending[["sample"]].join(forecasts, how="inner"), "prediction")

    def build_progress(self) -> Iterator[Block]:
        rounds = self.status.progress["round"]
        if len(rounds) < 2:
            return
        caption = "A front's size is its hypervolume: the region of the goals' space that it dominates."
        yield create_image_block(plot_progress(self.status), caption if len(self.spec.goals) > 1 else "")
        yield self._create_table(layouts.layout_progress(self.status), "round")
        if rounds.min() == 0:
            yield "Round 0 holds the samples that were not proposed."

    def build_diagnostics(self) -> Iterator[Block]:
        for title, table in layouts.layout_diagnostics(self.spec, self.campaign.diagnostics()).items():
            yield f"{title}:"
            yield self._create_table(table, "row")

    def build_accuracy(self) -> Iterator[Block]:
        if not self.properties:
            return
        results = join_forecast_results(self.snapshot)
        if len(results := results[results["property"].isin(self.properties)]):
            caption = "The prediction made when each sample was proposed, with its 90% interval."
            yield create_image_block(plot_forecasts(self.spec, results), caption)
            yield create_table_block(layouts.layout_forecast_scores(self.status))
        models = [self.spec.properties[name].model for name in self.properties]
        fold_count = 5 if self.status.counts["measured"] < TWO_FOLD_SAMPLE_COUNT else 2
        evaluation = self.campaign.compare(models, properties=self.properties, folds=fold_count)
        caption = f"The current model, on {messages.describe_split(self.spec)} that were held out of its fit."
        yield create_image_block(plot_parity(self.spec, evaluation), caption)
        yield create_table_block(layouts.layout_model_scores(self.spec, evaluation.scores))

    def build_importances(self) -> Iterator[Block]:
        if self.properties:
            yield from messages.describe_poor_fits(self.drivers)
            caption = "Two rankings of the inputs, and how far each moves the property (SHAP values)."
            yield create_image_block(plot_drivers(self.spec, self.drivers), caption)

    def build_sweeps(self) -> Iterator[Block]:
        """Sweep the most important free inputs around the recommended sample."""
        if not self.properties:
            return
        elements = self.spec.composition.elements if self.spec.composition else {}
        free_inputs = [
            name for name, declared in (elements | self.spec.process).items() if not declared.fixed
        ]
        rankings = [importances.ranking.set_index("input")["forest"] for importances in self.drivers.values()]
        totals = pd.concat(rankings, axis=1).sum(axis=1).reindex(free_inputs).dropna()
        base = f"as in sample {self.recommended_sample}" if self.recommended_sample else "at their means"
        for name in totals.nlargest(MAX_SWEEP_COUNT).index:
            # An input may have no feasible range at this recipe.
            with suppress(DataError):
                sweep = self.campaign.vary(name, at=self.recommended_sample)
                properties = tuple(p for p in sweep.properties if p in self.properties) or sweep.properties
                figure = plot_sweep(replace(sweep, properties=properties))
                yield create_image_block(figure, f"Predictions along {name}, with the other inputs {base}.")

    def build_curves(self) -> Iterator[Block]:
        tests = self.snapshot.tests
        samples = self.snapshot.samples["sample"].to_numpy()[tests.sample]
        for name, abscissa in self.spec.curves.items():
            columns = {"sample": samples, abscissa: tests.conditions[abscissa]}
            points = pd.DataFrame(columns | {name: get_uncensored_values(tests, name)}).dropna()
            if len(points):
                figure = plot_curves(self.spec, points, list(self.front["sample"]))
                yield create_image_block(figure, "The measured points behind the curve fits.")

    def build_data(self) -> Iterator[Block]:
        if self.snapshot.samples.empty:
            return
        # Only samples in the state "measured" are pooled, so this gives each sample's own values.
        values, bounds = pool_recipe_values(
            replace(self.snapshot, samples=self.snapshot.samples.assign(state=""))
        )
        samples = build_sample_table(self.snapshot, values, np.arange(len(values)))
        tables = [
            self.snapshot.samples.filter(
                ["sample", "round", "state", *(["heat"] if self.spec.costs else [])]
            ),
            layouts.layout_recipes(self.spec, samples).drop(columns="sample"),
            pd.DataFrame(
                {n: format_censored(values[n], bounds[n]) for n in values.dropna(axis=1, how="all")}
            ),
        ]
        yield "A sample's value is the mean of its readings at the campaign's design conditions."
        yield self._create_table(pd.concat(tables, axis=1), "sample")

    def build_provenance(self) -> Iterator[Block]:
        if len(sources := self.campaign.sql(SOURCES_QUERY)):
            yield self._create_table(sources, "source")
        if self.spec.learn_from:
            yield f"The models also learn from: {', '.join(self.spec.learn_from)}."
        yield create_table_block(self.campaign.log(), summary="The history of changes")
        yield CodeBlock(self.spec.text, summary="The campaign file")

    def _create_table(self, table: pd.DataFrame, row_noun: str) -> TableBlock:
        summary = f"All {format_count(len(table), row_noun)}" if len(table) > MAX_EXPANDED_ROWS else ""
        return create_table_block(table, get_column_units(self.spec), summary)
