"""What people say around their figures: which GPU they have, and that its PCIe link looks narrow."""

import re

from spark_updates.knowledge.gpus import gpus_named_in, load_gpus
from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions

# Longer than any thread. What is longer still is data, with at most a remark above it.
_CHARACTERS = 200_000
_ABOUT_THE_LINK = re.compile(r"pci-?e|pci express|lnksta|lspci")
_NARROW = re.compile(r"\b(?:gen ?1|x1|2[.,]5 ?gt/s)\b")


def read(document: Document, options: ReadOptions) -> Evidence:
    lines = document.text[:_CHARACTERS].split("\n")
    text = "\n".join(line for number, line in enumerate(lines, 1) if number not in document.claimed).lower()
    about_the_link = (line for line in text.split("\n") if _ABOUT_THE_LINK.search(line))
    return Evidence(
        gpus_mentioned=gpus_named_in(text, load_gpus()),
        mentions_narrow_pcie_link=any(map(_NARROW.search, about_the_link)),
    )
