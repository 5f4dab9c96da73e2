"""`wq check`."""

import textwrap

import typer

from wq_pipeline.cli.app import DEFAULT_FOLDER, FAILED, FILES_REJECTED, Folder, app, open_basin


@app.command()
def check(folder: Folder = DEFAULT_FOLDER) -> None:
    """Say what each landed file would give, and write nothing. Exits as `wq run` would."""
    import yaml

    from wq_pipeline.steps.ingest.checking import Checker
    from wq_pipeline.steps.landing import is_basin_file

    findings = Checker(open_basin(folder)).findings()
    for finding in findings:
        print(f"{finding.path}: {'cannot be read' if finding.problem else 'ok'}")
        lines = finding.lines
        if finding.problem:
            lines = [finding.problem, *["With the entry below, it would give:"] * bool(lines), *lines]
        print(textwrap.indent("\n".join(lines), "  "))
    if entries := [{"files": finding.path} | finding.entry for finding in findings if finding.entry]:
        print("\n# For basin.yaml. These are guesses: check each.")
        print(yaml.safe_dump({"sources": entries}, allow_unicode=True, sort_keys=False), end="")
    if not findings:
        print(f"{folder / 'landing'} holds no files. Put readings in its water_quality/.")
    if broken := [finding.path.split(",")[0] for finding in findings if finding.problem]:
        raise typer.Exit(FAILED if any(map(is_basin_file, broken)) else FILES_REJECTED)
