"""What a column's name suggests of its values. Names are public, so private runs may ask too."""

import re

IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|no|nr|number|key|ssn|mrn)|^row.?(names?|id|num)|^unnamed: 0)$"
    r"|[a-z](Id|ID|No)$"
)
PERSONAL_NAME = re.compile(r"(?i)(^|[^a-z])((sur|first|last|full|user)?_?name|e?mail|phone)$")
CODE_NAME = re.compile(r"(?i)(^|[^a-z])(zip|(zip|post|postal)?code|plz|fips|puma)\d?$")
NAMES_A_PERSON = re.compile(
    r"(?i)^((sur|first|last|full|user|given|family|middle|maiden|fore|nick|vor|nach|patient|"
    r"customer|client|member|person|employee)?[ _.-]?name|pr[eé]nom|nom|nombre|apellido)$"
    r"|(^|[^a-z])((sur|first|last)[ _.-]?name|e-?mail|ssn|mrn)$"
)
"""Narrower than `PERSONAL_NAME`, which fits `drug_name` too: these are never worth a pattern."""
