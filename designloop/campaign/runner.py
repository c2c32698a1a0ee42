"""The unattended loop: propose, measure and ingest until a stopping rule applies."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd
from filelock import FileLock, Timeout

from designloop.campaign.rounds import get_fixed_conditions, list_round_samples, map_samples_to_rounds
from designloop.campaign.sheets import get_result_columns
from designloop.campaign.types import Progress
from designloop.errors import DataError, LabError
from designloop.files import write_atomically
from designloop.labs.lab import Lab
from designloop.labs.workers import TaskExecutor
from designloop.outcomes.costs import compute_remaining_budget, compute_spent_cost
from designloop.records import Round, Snapshot
from designloop.spec import Spec

if TYPE_CHECKING:
    from designloop.campaign.api import Campaign

type StopReason = Literal["rounds", "budget", "converged", "exhausted"]
# A single round with a low expected gain can be model error.
MIN_CONVERGED_ROUNDS = 2
MAX_FILE_STEM_LENGTH = 64
COST_RELATIVE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class RunReport:
    """`samples` counts run-sheet rows. `unanswered` maps each sample that is still pending to the cause."""

    rounds: int
    samples: int
    stopped_by: StopReason
    unanswered: dict[str, str]


@dataclass(frozen=True)
class RunConfig:
    """Round r of the campaign is proposed with `seed` + r."""

    max_rounds: int
    batch_size: int
    max_samples: int | None
    seed: int
    ignore_convergence: bool
    retries: int


@dataclass
class Runner:
    """One run. Its directory holds the checkpoint, and each lab response until that is ingested."""

    campaign: Campaign
    lab: Lab
    config: RunConfig
    executor: TaskExecutor
    progress: Progress
    lab_errors: dict[str, str] = field(default_factory=dict)

    @property
    def directory(self) -> Path:
        return self.campaign.workspace.directory.resolve() / "store" / "lab" / self.campaign.name

    def run_rounds(self) -> RunReport:
        with self._lock_run():
            offsets = self._load_or_create_checkpoint()
            stop_reason = self._run_until_stopped(offsets)
            for path in (self.directory / "run.json", *self.directory.glob("lab-*.lock")):
                path.unlink(missing_ok=True)
        return RunReport(*self._count_proposed(offsets), stop_reason, self.lab_errors)

    def _run_until_stopped(self, offsets: tuple[int, int]) -> StopReason:
        config, converged_count = self.config, 0
        self.progress("Measuring the pending samples", 0.0)
        pending_sheet = self.campaign.pending()
        affordable_sheet = _select_affordable_rows(self.campaign.snapshot(), pending_sheet)
        self._measure_sheet(affordable_sheet)
        if unaffordable_samples := pending_sheet["sample"].tolist()[len(affordable_sheet) :]:
            self.lab_errors |= dict.fromkeys(
                unaffordable_samples, "The cost would exceed the budget in [costs]."
            )
            return "budget"
        while True:
            round_count, sample_count = self._count_proposed(offsets)
            batch_size = config.batch_size
            if config.max_samples is not None:
                batch_size = min(batch_size, config.max_samples - sample_count)
            if round_count >= config.max_rounds:
                return "rounds"
            if batch_size < 1:
                return "budget"
            is_converged = not config.ignore_convergence and self.campaign.status().converged
            converged_count = converged_count + 1 if is_converged else 0
            if converged_count >= MIN_CONVERGED_ROUNDS:
                return "converged"
            fraction = max(
                round_count / config.max_rounds, sample_count / (config.max_samples or float("inf"))
            )
            self.progress(f"Round {round_count + 1}: proposing", fraction)
            sheet = self.campaign.propose(batch_size, seed=config.seed + offsets[0] + round_count + 1)
            if sheet.empty:
                return "budget" if _is_budget_spent(self.campaign.snapshot()) else "exhausted"
            self.progress(f"Round {round_count + 1}: measuring", fraction)
            self._measure_sheet(sheet)

    @contextmanager
    def _lock_run(self) -> Iterator[None]:
        self.directory.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.directory / "run.lock").acquire(timeout=0)
        except Timeout:
            raise LabError(f"Another run of {self.campaign.name} is under way. Wait for it to end.") from None
        with lock:
            yield

    def _count_proposed(self, offsets: tuple[int, int] = (0, 0)) -> tuple[int, int]:
        """Return the numbers of recorded rounds and of their run-sheet rows, less `offsets`."""
        round_samples = list_round_samples(self.campaign.snapshot())
        return len(round_samples) - offsets[0], sum(map(len, round_samples.values())) - offsets[1]

    def _load_or_create_checkpoint(self) -> tuple[int, int]:
        """Return the round and sample counts at the start of the run; pending samples belong to the run.

        An interrupted run with the same limits is resumed. The keys `asked` and `began` are a stored format.
        """
        path, limits = self.directory / "run.json", [self.config.max_rounds, self.config.max_samples]
        if path.exists() and (checkpoint := json.loads(path.read_bytes()))["asked"] == limits:
            return tuple(checkpoint["began"])
        pending_count = len(self.campaign.pending())
        offsets = self._count_proposed((int(pending_count > 0), pending_count))
        _write_bytes(path, json.dumps({"asked": limits, "began": offsets}).encode())
        return offsets

    def _measure_sheet(self, sheet: pd.DataFrame) -> None:
        """Send the sheet's samples to the lab, and ingest each response as it arrives."""
        snapshot = self.campaign.snapshot()
        spec, rounds = snapshot.spec, map_samples_to_rounds(snapshot)
        tasks = []
        for request in _split_into_requests(spec, sheet, rounds, self.lab.simulated):
            # The digest keeps a saved response from being attributed to a different recipe.
            digest = hashlib.sha256(request.to_csv(index=False).encode()).hexdigest()
            # An ingested sample's name may contain a path separator.
            stem = re.sub(r"[^\w-]", "_", request["sample"][0])[:MAX_FILE_STEM_LENGTH]
            path = self.directory / f"{self.lab.label}-{stem}-{digest[:8]}.csv"
            if path.exists():
                self._ingest_response(spec, request, rounds, path)
            else:
                tasks.append(partial(_call_lab, self.lab, request, path, self.config.retries))
        for request, path, response in self.executor(tasks):
            if isinstance(response, LabError):
                self.lab_errors |= dict.fromkeys(request["sample"], str(response))
            else:
                _write_bytes(path, response)
                self._ingest_response(spec, request, rounds, path)
        self._check_rounds_have_results(snapshot, {rounds[sample].number for sample in sheet["sample"]})

    def _check_rounds_have_results(self, snapshot: Snapshot, round_numbers: set[int]) -> None:
        """Tolerate errors on single samples, but stop if a whole round has no result."""
        round_samples = list_round_samples(snapshot)
        cancelled_samples = set(snapshot.samples["sample"][snapshot.has_state("cancelled")])
        for number in sorted(round_numbers):
            samples = [sample for sample in round_samples[number] if sample not in cancelled_samples]
            if self.lab_errors.keys() >= set(samples):
                raise LabError(
                    f"The lab gave no result for {', '.join(samples)}.\n"
                    f"{samples[0]}: {self.lab_errors[samples[0]]}\n"
                    "They stay pending, and earlier results are stored. "
                    "Fix the lab and run again, or cancel these samples."
                )

    def _ingest_response(
        self, spec: Spec, request: pd.DataFrame, rounds: dict[str, Round], path: Path
    ) -> None:
        """Ingest a response. A rejected one is renamed and kept, for the user to correct."""
        samples = request["sample"].tolist()
        # A response may omit the round's fixed conditions, and the name of a single sample.
        fixed = get_fixed_conditions(spec, rounds[samples[0]].details)
        fixed |= {"sample": samples[0]} if len(samples) == 1 else {}
        source = f"{self.lab.label} {samples[0]}"
        try:
            self.campaign.ingest(path, source=source, append=True, basis=spec.basis, fixed=fixed)
        except DataError as error:
            rejected_path = path.replace(path.with_name(f"refused-{path.name}"))
            message = f"The lab's response was rejected, and is kept in {rejected_path}.\n{error}"
            self.lab_errors |= dict.fromkeys(samples, message)
            return
        path.unlink()
        # A row is unanswered if it is still pending, with the same measurements outstanding.
        keys = ["sample", "measure"] if spec.costs else ["sample"]
        unanswered = request[keys].merge(self.campaign.pending()[keys].astype(str))["sample"]
        self.lab_errors |= dict.fromkeys(unanswered, "The lab's response has no result for this sample.")


def _split_into_requests(
    spec: Spec, sheet: pd.DataFrame, rounds: dict[str, Round], is_simulated: bool
) -> list[pd.DataFrame]:
    """Send one sample per call, so that a crash loses one result; a shared furnace run goes whole."""
    fields = {"sample", "formula", *spec.elements, *spec.process, *spec.conditions, *get_result_columns(spec)}
    fields |= {"heat", "measure"} if spec.costs else set()
    rows = sheet[[name for name in sheet if name in fields]]
    if is_simulated or any(p.per_batch and not p.fixed for p in spec.process.values()):
        group_keys = rows["sample"].map(lambda sample: rounds[sample].number)
    else:
        group_keys = rows["sample"]
    return [group.reset_index(drop=True) for _, group in rows.groupby(group_keys, sort=False)]


def _select_affordable_rows(snapshot: Snapshot, sheet: pd.DataFrame) -> pd.DataFrame:
    """Return the leading rows within the cost budget, which may have shrunk since they were proposed."""
    costs = snapshot.spec.costs
    if costs is None or costs.budget is None:
        return sheet
    total_costs = compute_spent_cost(snapshot) + sheet["cost"].cumsum()
    return sheet[total_costs <= costs.budget * (1 + COST_RELATIVE_TOLERANCE)]


def _is_budget_spent(snapshot: Snapshot) -> bool:
    """Return whether the cost budget no longer covers a new heat with one fully measured coupon."""
    spec, remaining_budget = snapshot.spec, compute_remaining_budget(snapshot)
    if spec.costs is None or remaining_budget is None:
        return False
    return remaining_budget < spec.costs.heat + spec.costs.sample + sum(
        p.cost for p in spec.properties.values()
    )


def _call_lab(
    lab: Lab, request: pd.DataFrame, path: Path, retries: int
) -> tuple[pd.DataFrame, Path, bytes | LabError]:
    return request, path, lab.request_results(request, path, retries)


def _write_bytes(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
