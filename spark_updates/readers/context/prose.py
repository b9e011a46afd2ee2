"""What people say around their figures: which GPU they have, that its PCIe link looks narrow, and any speed."""

import re

from spark_updates.knowledge.gpus import gpus_named_in, load_gpus
from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import TOKEN_RATE_UNIT, Document
from spark_updates.readers.format import ReadOptions

# Longer than any thread. What is longer still is data, with at most a remark above it.
_CHARACTERS = 200_000
_ABOUT_THE_LINK = re.compile(r"pci-?e|pci express|lnksta|lspci")
_SPEED = re.compile(rf"\d ?{TOKEN_RATE_UNIT}")
_NARROW = re.compile(r"\b(?:gen ?1|x1|2[.,]5 ?gt/s)\b")


def read(document: Document, options: ReadOptions) -> Evidence:
    numbered = enumerate(document.text[:_CHARACTERS].lower().split("\n"), 1)
    lines = {number: line for number, line in numbered if number not in document.claimed}
    about_the_link = filter(_ABOUT_THE_LINK.search, lines.values())
    return Evidence(
        gpus_mentioned=gpus_named_in("\n".join(lines.values()), load_gpus()),
        mentions_narrow_pcie_link=any(map(_NARROW.search, about_the_link)),
        speeds_mentioned=[f"{document.name}, line {number}" for number, line in lines.items() if _SPEED.search(line)],
    )
