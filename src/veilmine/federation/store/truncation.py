"""Telling a whole `site.toml` from one that was cut short, which would be a weaker policy."""

import re

END = "[end]"

# Lines of the file that `site init` wrote at version 1.
_TITLE = "# The policy of this Veilmine site."
_FIRST_COMMENT = "# Which trusted sites may start a run"
_LAST_COMMENT = (
    "# Any of these settings can differ for one data set:\n# [datasets.load]\n# require_dp = true"
)
_CONFIRM = f"If it is whole, set `version = 2` and add the last line {END}"


def check_end_line(text: str) -> None:
    """Raise `ValueError` unless the last line, comments aside, is `END`."""
    lines = _setting_lines(text)
    if END not in lines:
        raise ValueError(f"it was cut short, as it lacks its last line, {END}")
    if lines[-1] != END:
        raise ValueError(f"{END} must be its last line. Move what follows it further up")


def check_version_1(text: str) -> None:
    """Raise `ValueError` if a file with no end line stops where none that is whole would."""
    text, lines = text.replace("\r\n", "\n"), _setting_lines(text)
    comment = text[text.rfind("\n# Any") + 1 :].rstrip()
    rewritten = "[policy]" in lines[:-1] and _FIRST_COMMENT not in text
    as_written = text.startswith(_TITLE) and not rewritten
    reaches_end = re.search(r"(?m)^[\s#]*(total_delta\s*=.*\n|\[datasets\b)", text)
    if (
        (as_written and not reaches_end)
        or (lines and re.fullmatch(r"\[\s*datasets\b.*]", lines[-1]))
        or (as_written and text.endswith(("\n#", "\n# ", "\n# A", "\n# An")))
        or (comment != _LAST_COMMENT and _LAST_COMMENT.startswith(comment))
    ):
        raise ValueError(f"it seems to have been cut short. {_CONFIRM}")


def check_against(text: bytes, seen: bytes) -> None:
    """Raise `ValueError` if the file is the start of the one last `seen`, and settings are lost."""
    if seen.startswith(text):
        now, before = (_setting_lines(each.decode(errors="replace")) for each in (text, seen))
        if now != before:
            raise ValueError(f"it was cut short since the site last used it. {_CONFIRM}")


def _setting_lines(text: str) -> list[str]:
    return [bare for line in text.splitlines() if (bare := line.partition("#")[0].strip())]
