"""What a column is for, by its name. Metrics are in `measures`."""

import re
from enum import Enum, auto
from functools import lru_cache

from spark_updates.knowledge.engines import engine_spellings
from spark_updates.readers.tables.measures import words_of


class Role(Enum):
    TIME = auto()
    ZONE = auto()
    SERIES = auto()
    MODEL = auto()
    QUANTISATION = auto()
    CONCURRENCY = auto()
    PROMPT_TOKENS = auto()
    OUTPUT_TOKENS = auto()
    REQUEST_RATE = auto()
    WORKLOAD = auto()
    MACHINE = auto()
    ENGINE = auto()
    IMAGE = auto()
    DRIVER = auto()
    KERNEL = auto()
    CLIENT = auto()
    SETTING = auto()
    NOTE = auto()
    FAILED = auto()
    GPU_NAME = auto()
    GPU_CLOCK = auto()
    GPU_POWER = auto()
    GPU_LOAD = auto()
    GPU_TEMPERATURE = auto()
    METRIC_NAME = auto()
    VALUE = auto()
    UNIT = auto()
    BOOKKEEPING = auto()  # counters, ids and sizes


_ENGINE_DETAIL = re.compile(r"(?: (?:cuda|rocm|vulkan|metal|cpu))?(?: (?:version|ver|build|commit|name))?")
_LENGTH = r"(?:len|length|tokens|toks|size)(?: tokens)?"
_MEAN = r"(?:(?:mean|avg|random|max|n|num) )?"
_NAMES = {
    Role.TIME: r"(?:(?:run|test|start|bench|benchmark|iso|unix|epoch|utc|local) )?"
    r"(?:date|time|timestamp|datetime|stamp)(?: .*)?|.* (?:date|timestamp|at|on)|ts|t|day|when|epoch(?: m?s)?|unix"
    r"|start|started|created|datum|zeit|uhrzeit|zeitpunkt|fecha|hora|heure|data|日期|时间|日付|日時",
    Role.ZONE: r"tz|zone|time ?zone",
    Role.SERIES: r"series",
    Role.MODEL: r"(?:served )?(?:model|llm|modell|modelo|modèle|模型)(?: ?(?:name|id|path|file|filename))?",
    Role.QUANTISATION: r"quant|quanti[sz]ation|precision|dtype",
    Role.CONCURRENCY: r"(?:(?:max|num|n) )?(?:concurrency|concurrent(?: requests| users)?|users|clients|streams"
    r"|parallel(?: requests)?|batch(?: size)?)|conc|c|bs",
    Role.PROMPT_TOKENS: rf"{_MEAN}(?:prompt|input|in) {_LENGTH}|isl|n prompt",
    Role.OUTPUT_TOKENS: rf"{_MEAN}(?:output|out|gen|generation) {_LENGTH}|osl|n gen|max (?:new )?tokens",
    Role.REQUEST_RATE: r"(?:request|req|offered|arrival) rate(?: .*)?|target [qr]ps",
    Role.WORKLOAD: r"(?:test|benchmark|bench|workload|task|scenario|dataset|case|suite)(?: name| case| type)?|depth"
    r"|n depth|context(?: len| length| depth)?|ctx|seq len|(?:message|msg) size|speculation|phase",
    Role.MACHINE: r"(?:host|machine|node) ?(?:name)?",
    Role.ENGINE: rf"(?:engine|server|framework|backend){_ENGINE_DETAIL.pattern}|version|build(?: number| commit| id)?"
    r"|(?:git )?(?:commit|sha|rev|revision)",
    Role.IMAGE: r"(?:docker|container) image|image(?: tag| name| version)?|container",
    Role.DRIVER: r"(?:(?:nvidia|gpu) )?driver(?: version| ver)?",
    Role.KERNEL: r"(?:linux )?kernel(?: version| release| ver)?|uname(?: r)?",
    Role.CLIENT: r"client(?: version)?",
    Role.SETTING: r"(?:.* )?(?:mode|config|configuration|settings?|flags?|args|options|variant|backend|caching)"
    r"|kv(?: cache)?(?: dtype| type)?|(?:prefix )?cache|(?:n )?(?:threads|u?batch|gpu layers)|ngl|fa|mmap|mtp"
    r"|flash (?:attn|attention)|tp|tensor parallel(?: size)?|max (?:num .*|model len)|gpu mem(?:ory)? util\w*"
    r"|(?:enforce )?eager|(?:num )?spec(?:ulative)? (?:tokens|decoding)|power (?:limit|cap)(?: w)?|enable .*"
    r"|(?:n |num )?(?:nodes|gpus)|world size",
    Role.NOTE: r"notes?|comments?|remarks?|description|desc|memo|message|event|bemerkung|notiz|kommentar",
    Role.FAILED: r"(?:num )?(?:failed|failures|errors)(?: requests)?",
    Role.GPU_NAME: r"gpu(?: name| model)?|device|hardware",
    Role.GPU_CLOCK: r"(?:(?:gpu|sm|graphics|core|avg|mean) )*(?:clocks?|clk|freq|frequency|mhz)"
    r"(?: (?:current|sm|gr|graphics))*(?: mhz)?",
    Role.GPU_POWER: r"(?:(?:gpu|avg|mean) )*(?:power|watts?)(?: draw| usage)?(?: w| watts)?|gpu w",
    Role.GPU_LOAD: r"(?:gpu )?(?:util|utili[sz]ation)(?: gpu)?(?: pct| percent)?|gpu (?:load|usage|pct)(?: pct)?",
    Role.GPU_TEMPERATURE: r"(?:gpu temp\w*|temp\w* gpu)(?: c)?|temp\w* c",
    Role.METRIC_NAME: r"(?:metric|measure|measurement)s?(?: name)?",
    Role.VALUE: r"(?:metric )?value|val|result|mean|avg|average|median",
    Role.UNIT: r"units?",
    Role.BOOKKEEPING: r"(?:.* )?(?:id|uuid|index|idx|no|nr|number|count|seed|pid|rep|repeat|repetition|trial|attempt"
    r"|iteration|iter|sample|[kmg]i?b|temp|temperature|file|path|source|format|line|status|weekday|tokens"
    r"|requests|prompts|params|pct|std|stddev|stdev|sd|min|max|p\d+)|(?:num|total|unnamed) .*|n|i|row|step|completed",
}
_PATTERNS = tuple((role, re.compile(pattern)) for role, pattern in _NAMES.items())


def role_named(name: str) -> Role | None:
    return _role_named(name, engine_spellings())


@lru_cache(maxsize=4096)
def _role_named(name: str, engines: str) -> Role | None:
    words = words_of(name)
    if (engine := re.match(engines, words)) and _ENGINE_DETAIL.fullmatch(words, engine.end()):
        return Role.ENGINE
    if words == "time source":
        return Role.BOOKKEEPING
    if _PATTERNS[1][1].fullmatch(words):  # "time zone" is no time
        return Role.ZONE
    return next((role for role, pattern in _PATTERNS if pattern.fullmatch(words)), None)
