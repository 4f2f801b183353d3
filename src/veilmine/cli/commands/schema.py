"""`veilmine schema`."""

import json
from pathlib import Path

import veilmine as vm
from veilmine._runtime.atomic import atomic_write
from veilmine.api.specs import SchemaSpec
from veilmine.cli.arguments import Data
from veilmine.cli.command import command
from veilmine.cli.terminal import tell
from veilmine.io.locations.outputs import keep_on_failure
from veilmine.io.output.escaping import escape_controls
from veilmine.io.output.options import Force
from veilmine.spec import option


class _SchemaFile(Force):
    output: str | None = option(
        None, "FILE", "The JSON file to write.", flag="--output -o", writes=True
    )


@command("veilmine schema patients.csv -o draft.json", common="epsilon person output")
def schema(data: Data, spec: SchemaSpec, file: _SchemaFile) -> None:
    """Find the columns, values and bins: under noise with --epsilon, or as a draft to review."""
    draft = vm.draft_schema(data, **spec.keywords())
    text = json.dumps(draft, indent=2, ensure_ascii=False)
    keep_on_failure(lambda kept: Path(kept).write_bytes(text.encode()), ".json")
    if file.output is None:
        print(escape_controls(text, keep="\n"))
    else:
        with atomic_write(file.output) as opened:
            opened.write(f"{text}\n".encode())
        tell(f"Wrote {file.output}.")
    if "guarantee" in draft:
        tell(draft["guarantee"]["summary"])
