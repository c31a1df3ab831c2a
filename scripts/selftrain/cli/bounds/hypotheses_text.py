"""The answers of `selftrain bounds hypotheses` as lines of text."""

from typing import Any

ANSWERS = {True: "met", False: "NOT MET", None: "unknown"}
LABELS = {
    "lam": "λ",
    "lam_hat": "λ̂",
    "rho": "ρ(δ)",
    "rho_tilde": "ρ(δ̃)",
    "mu": "μ",
    "kappa": "κ",
    "gamma": "γ",
    "n_star": "N*",
    "proof_step": "the proofs' step η",
    "proof_momentum": "the proofs' momentum β",
    "eta_used": "the step that a run takes",
    "epsilon": "ε̃",
    "rate": "rate an iteration",
    "error": "final error / initial error",
    "distance": "final distance to W^[p] / initial error",
}


def cell_lines(answer: dict[str, Any]) -> list[str]:
    lines = [", ".join(f"{name} = {_shown(value)}" for name, value in answer["setting"].items()), ""]
    lines += [f"{name} {finding['verdict']}" for name, finding in answer["theorems"].items()]
    for name, finding in answer["theorems"].items():
        if not finding["hypotheses"]:
            continue
        lines += ["", f"{name}, at {_listed(finding['choice'])}" if finding["choice"] else name]
        lines.append(f"  eq.  {'needed':>14}  {'have':>12}  {'':7}  hypothesis")
        for h in finding["hypotheses"]:
            needed = f"{h['relation']} {_shown(h['needed'])}"
            have = _shown(h["have"])
            lines.append(
                f"  {h['equation']:>3}  {needed:>14}  {have:>12}  {ANSWERS[h['met']]:7}  {h['name']}"
            )
        lines.append(f"  {'Bounds' if finding['applies'] else 'If it applied'}: {_listed(finding['bounds'])}")
    lines += ["", "Quantities"]
    for name, value in answer["quantities"].items():
        lines.append(f"  {'undefined' if value is None else _shown(value):>12}  {LABELS[name]}")
    if answer["teachers"]:
        lines.append(f"  Unless given, κ and γ are medians over {answer['teachers']} teachers.")
    return [*lines, ""]


def survey_lines(name: str, tally: dict[str, Any]) -> list[str]:
    lines = [f"{name}:"]
    for theorem, counts in tally["theorems"].items():
        maybe = f", and may in {counts['unknown']:,} whose start is unknown" if counts["unknown"] else ""
        lines.append(f"  {theorem} applies in {counts['applies']:,} of {tally['cells']:,} cells{maybe}.")
        lines += [f"    not met in {n:,}: {failed}" for failed, n in counts["not_met"].most_common()]
    for cell in tally["first_cells"]:
        where = ", ".join(f"{axis} = {value}" for axis, value in cell["coordinates"].items()) or "The cell"
        quantities = {key: cell["quantities"][key] for key in ("lam_hat", "mu", "n_star")}
        met = [theorem for theorem, finding in cell["theorems"].items() if finding["applies"]]
        lines.append(f"  {where}: {_listed(quantities)}; shown to apply: {', '.join(met) or 'none'}")
    if hidden := tally["cells"] - len(tally["first_cells"]):
        lines.append(f"  Cells not listed: {hidden:,}. Raise --limit to see them.")
    return [*lines, ""]


def _listed(values: dict[str, float | None]) -> str:
    return ", ".join(
        f"{LABELS.get(name, name)} = {'undefined' if value is None else _shown(value)}"
        for name, value in values.items()
    )


def _shown(value: float | None) -> str:
    if value is None:
        return "unknown"
    return str(value) if isinstance(value, int) else f"{value:.5g}"
