"""Leaderboards, evaluations, ship decisions, imports and exports, for a terminal."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

Result = Mapping[str, Any]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_VERDICT_STYLES = {"better": "bold green", "worse": "bold red", "undecided": "bold yellow"}
_SMALL = "* too few prompts or topics to trust the interval"


def show_leaderboard(result: Result, console: Console) -> None:
    scope = f", {result['category']}" if result.get("category") else ""
    against = " and ".join(sorted(set(result["baselines"].values())))
    title = f"{result['version']}{scope}: {result['questions']:,} questions against {against}"
    console.print(_text(f"{title}, judged by {', '.join(result['judges'])}", "bold"))
    console.print(_board(result["rows"]))
    rows = list(result["rows"])
    for part in result.get("slices", ()):
        console.print(_text(f"{part['name']} ({part['questions']:,} questions)", "bold"))
        console.print(_board(part["rows"]) if part["rows"] else "  no verdicts\n")
        rows += part["rows"]
    for note in (*_method(result), *([_SMALL] if any(row["small"] for row in rows) else [])):
        console.print(_text(note, "dim"))
    _warn(result["warnings"], console)
    if result.get("csv"):
        _say(console, f"Wrote {result['csv']}")


def show_evaluation(result: Result, console: Console) -> None:
    if not result["dry_run"]:
        show_leaderboard(result, console)
        spend = result["spend"]
        tokens = f"{spend['input_tokens']:,} tokens in, {spend['output_tokens']:,} out"
        unpriced = spend["unpriced_calls"]
        cost = _dollars(None if unpriced and unpriced == spend["calls"] else spend["dollars"])
        rest = f" (without {unpriced:,} calls that have no price)" if 0 < unpriced < spend["calls"] else ""
        _say(console, f"Sent {spend['calls']:,} calls: {tokens}, {cost}{rest}.")
        _say(console, f"MLflow run {result['mlflow']['run_id']} in {result['mlflow']['tracking_uri']}")
        return
    console.print(_text(f"{result['version']}: a dry run; nothing was sent", "bold"))
    table = _table(("Step", "Model"), ("Calls", "Tokens in", "Tokens out", "Cost"))
    for step in (*result["plan"], {"step": "total", "model": "", **result["estimate"]}):
        counts = (f"{step[name]:,}" for name in ("calls", "input_tokens", "output_tokens"))
        cells = (step["step"], step["model"], *counts, _dollars(step["dollars"]))
        table.add_row(*map(_text, cells), style="bold" if step["step"] == "total" else None)
    console.print(table)
    _say(console, "Replies not yet written are taken to be of the usual length, with no follow-ups.", "dim")
    _warn(result["warnings"], console)


def show_gate(result: Result, console: Console) -> None:
    verdict = _text(result["verdict"], _VERDICT_STYLES[result["verdict"]])
    console.print(Text.assemble(_text(f"{result['candidate']} against {result['against']}: "), verdict))
    control = f", controlled for {' and '.join(result['features'])}" if result["features"] else ""
    _say(
        console,
        f"{result['difference']:+.1f} points (95% interval {result['lower']:+.1f} to {result['upper']:+.1f}) "
        f"on {result['prompts']:,} shared prompts of {result['version']}{control}.",
    )
    if result["more_prompts"]:
        _say(console, f"About {result['more_prompts']:,} more prompts would settle it, if this gap is real.")
    elif result["verdict"] == "undecided":
        _say(console, "The two are level, so more prompts are unlikely to settle it.")
    _warn(result["warnings"], console)


def show_import(result: Result, console: Console) -> None:
    if result["created"]:
        _say(console, f"Imported {_inventory(result)} as {result['version']}.", "bold")
    else:
        added = f"{result['added']['answers']:,} answers and {result['added']['verdicts']:,} verdicts"
        _say(console, f"Read {_inventory(result)}; {added} were new to {result['version']}.", "bold")
    for kind in ("models", "judges", "baselines"):
        if result[kind]:
            _say(console, f"{kind.title()}: {', '.join(result[kind])}")
    _warn(result["warnings"], console)


def show_export(result: Result, console: Console) -> None:
    _say(console, f"Exported {_inventory(result)} of {result['version']} to {result['folder']}", "bold")
    for file in result["files"]:
        _say(console, f"  {file}")


def _board(rows: Iterable[Result]) -> Table:
    table = _table(("Rank", "Model"), ("Score", "95% interval", "Coverage", "Tokens"))
    for row in rows:
        interval = f"{row['lower']:.1f} to {row['upper']:.1f}{'*' if row['small'] else ''}"
        table.add_row(
            str(row["rank"]),
            _text(row["model"]),
            _text(f"{row['score']:.1f}", "bold"),
            "baseline" if row["is_baseline"] else interval,
            # Rounding must not hide a gap.
            f"{min(row['coverage'], 0.99):.0%}" if row["coverage"] < 1 else "100%",
            "" if row["mean_tokens"] is None else f"{row['mean_tokens']:,.0f}",
            style="dim" if row["is_baseline"] else None,
        )
    return table


def _table(words: Iterable[str], figures: Iterable[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in words:
        table.add_column(heading, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _method(result: Result) -> Iterable[str]:
    if result["intervals"] == "upstream":
        yield "Intervals resample rows, as Arena-Hard's do: too narrow, but comparable with its boards."
    else:
        yield f"Intervals resample whole {result['resampled']}s, {result['rounds']:,} times."
    yield "Models share a rank unless their paired difference is clear."
    if style := result["style"]:
        terms = ", ".join(f"{count} {value:+.2f}" for count, value in style["coefficients"].items())
        fit = f"{style['formula']} formula{', frozen' if style['frozen'] else ''}"
        yield f"Controlled for {' and '.join(style['features'])} ({fit}): {terms or 'nothing varies'}."


def _inventory(result: Result) -> str:
    return ", ".join(
        f"{result[kind]:,} {kind}" for kind in ("questions", "answers", "verdicts") if result[kind]
    )


def _dollars(amount: float | None) -> str:
    if amount is None:
        return "no price set"
    return f"${amount:,.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def _warn(warnings: Iterable[str], console: Console) -> None:
    for warning in warnings:
        _say(console, f"warning: {warning}", "yellow")


def _say(console: Console, line: str, style: str = "") -> None:
    console.print(_text(line, style), soft_wrap=True)


def _text(line: str, style: str = "") -> Text:
    """Names come from users' files, so neither markup nor a terminal's escapes may act."""
    return Text(_CONTROL.sub("\ufffd", line), style)
