"""The kinds of mention, and how each is written. Every repetition is bounded, so that matching takes linear time."""

from enum import StrEnum, auto

from spark_updates.readers.prose.units import UNIT


class Kind(StrEnum):
    SKIPPED = auto()  # an address, a date, a GPU's name
    CLOCK = auto()  # a time of day, unless its neighbours show it to be a duration
    FLAG = auto()
    RATIO = auto()  # "30%", "2x"
    AMOUNT = auto()  # a number of anything but speed or time
    STREAMS = auto()
    FIGURE = auto()
    UNIT = auto()
    THING = auto()
    MODEL = auto()
    VERSION = auto()
    BRANCH = auto()
    NUMBER = auto()  # until its neighbours show it to be a figure or a version
    PREFILL = auto()
    DECODE = auto()
    HEDGE = auto()
    INSTEAD = auto()
    BACK = auto()
    EARLIER = auto()
    LATER = auto()
    PAST = auto()
    CHANGE = auto()
    SLOWER = auto()
    FASTER = auto()
    BAD = auto()
    GOOD = auto()
    FROM = auto()
    TO = auto()
    THAN = auto()
    CONTRAST = auto()
    RELEASE = auto()
    FILLER = auto()
    WORD = auto()
    MARK = auto()


NUMBER = r"(?:\d{1,9}(?:,\d{3}){0,3}(?:[.,]\d{1,18})?|\.\d{1,9})(?!\d)"
_END = r"(?![a-z0-9])"
_OTHER_UNITS = (
    r"[kmgt]i?b|[gmk]|[mg]hz|w|watts?|°?c|tokens?|toks?|runs?|steps?|iterations?|epochs?|layers?|threads?|cores?"
    r"|gpus?|cards?|nodes?|days?|weeks?|months?|years?|bits?|px|passes|images?|samples?|prompts?|requests?|pp"
)
QUANT = r"(?:ud-)?(?:i?q\d[\w]{0,8}|(?:nv|mx|b)?fp?(?:4|8|16|32)|int[48]|awq|gptq|\d{1,2}[ -]?bit(?: quantized)?)"
_SIZE = r"(?:\dx|[ae])?\d{1,3}(?:\.\d{1,2})?b(?![a-z0-9])"
_FAMILY = (
    r"(?:tiny|code)?llama(?![._ -]?cpp|[-_](?:server|bench|cli|print|perf|swap|model|context))|gemma|qwen|qwq|mistral"
    r"|mixtral|devstral|deepseek|phi(?=-?\d)|gpt(?!q)|nemotron|glm|granite|kimi|minimax|falcon|resnet|alexnet|vgg|bert"
    r"|yolo|sdxl|sd ?(?=[1-3]\b)|flux|wan(?= ?2)"
)
_NAME_PART = r"(?:[\w–-]|[.:](?=\w))"
_SUFFIX = r"(?:[.+_~-]?(?:rc|dev|post|alpha|beta|[ab](?=\d))\d{0,9}|[+-](?!cu\d|rocm)\w{1,16}){0,4}"
_NOT = r"(?:not|no longer|never|\w{2,5}n['’]t)(?: as| so| very)?"


def _words(pattern: str) -> str:
    return rf"(?:{pattern}){_END}"


# Of two that begin at one place, the first is meant. The names of things are put in at THING.
PATTERNS = {
    Kind.SKIPPED: r"https?://\S{1,300}|\d{4}-\d\d-\d\d(?:[t ]\d\d:[\d:.]{2,15})?"
    r"|\d{1,3}(?:\.\d{1,3}){3}:\d{1,5}|(?:rtx|gtx|rx|radeon|ryzen) ?(?:pro )?a?\d{1,4}\w{0,4}|\d{3,4}x\d{3,4}"
    rf"|\d{{1,2}}/\d{{1,3}}(?=(?:th)? of\b)|(?:±|\+/-) ?{NUMBER}"
    r"|(?:run|try|trial|attempt|round|day|test) ?#?\d{1,3}(?![\w.,])(?! ?(?:" + UNIT + r")\b)",
    Kind.CLOCK: r"\d\d?:\d\d(?::\d\d)?(?!\d)",
    Kind.FLAG: r"(?<![\w-])--?[a-z][\w-]{1,40}(?:[= ](?:\d{1,6}|on|off|true|false)(?![\w.]))?"
    r"|(?-i:[A-Z]{2,20}_[A-Z_0-9]{1,40})(?:=\w{1,20})?",
    Kind.STREAMS: _words(
        r"\d{1,4} (?:concurrent(?: requests| users)?|users?|streams?|clients?)|(?:concurrency|cc?) ?[= ] ?\d{1,4}"
    ),
    Kind.FIGURE: rf"(?P<digits>{NUMBER})(?:(?: ?[-–~] ?)(?P<high>{NUMBER}))?(?P<thousands>k(?= ))?\+?"
    rf"(?: ?(?:±|\+/-) ?(?P<spread>{NUMBER}))? ?(?P<role>(?:output|prompt|gen|generated|decode|prefill) )?"
    rf"(?P<units>{UNIT})(?:/(?:gpu|card|user|stream))?(?![a-z/])"
    r"(?:(?<=[nh]) ?(?P<smaller>\d\d?) ?(?:s|sec|seconds|min)\b)?"
    rf"(?! ?[:=] ?{NUMBER}(?![.,]\d| ?[a-z%×/]))"  # in "batch 8 tok/s: 120", the speed follows
    r"|(?P<minutes>\d{1,3})m ?(?P<seconds>\d\d?(?:\.\d{1,9})?)s\b",
    Kind.RATIO: rf"(?:{NUMBER} ?[-–] ?)?(?P<times>{NUMBER}) ?(?:%|percent|[x×](?![a-z0-9])|times)"
    + "|"
    + _words("twice|double[ds]?|half|halve[ds]"),
    Kind.AMOUNT: rf"{NUMBER} ?(?:{_OTHER_UNITS})(?![a-z0-9/])",
    Kind.UNIT: _words(r"time elapsed|elapsed(?: time)?|bus ?b(?:andwidth|w)|throughput|speed")
    + rf"|(?:{UNIT})(?![a-z0-9/])",
    Kind.THING: "",
    Kind.MODEL: rf"(?:[a-z][\w.-]{{0,30}}/)?(?:(?:{_FAMILY}){_NAME_PART}{{0,60}}(?: v?\d(?:\.\d)?(?=[ –-]{_SIZE}))?"
    rf"|[a-z][\w.-]{{0,30}}?(?:[-:_]| \d\.\d[ –-]){_SIZE}{_NAME_PART}{{0,40}}|{_SIZE})"
    rf"(?:[ –-](?:{_SIZE}|instruct|moe|(?:model )?(?:in |at )?{QUANT}{_END}|\({QUANT}\))){{0,4}}",
    Kind.VERSION: r"(?=[a-f]{0,39}\d)(?=\d{0,39}[a-f])[0-9a-f]{7,40}(?!\w)|b\d{3,5}(?<!b[123]00)\b|\+?cu1\d\d\b"
    rf"|\+rocm\d\.\d|v?\d{{1,4}}(?:\.(?:\d{{1,9}}|x\b)){{2,4}}{_SUFFIX}|v\d{{1,4}}(?:\.\d{{1,4}})?{_SUFFIX}(?!\d)"
    r"|\d{1,4}\.(?:x\b|\d{1,3}(?:[.-]?(?:rc|dev|post)\d{0,9}|-py3))",
    Kind.BRANCH: _words(r"(?:pr|pull request)(?: ?#?\d{1,6})?|(?<=this )branch|main(?:line)?|master|nightly"),
    Kind.NUMBER: rf"{NUMBER}(?!(?:[.,]?\d{{1,9}})?[a-z])",  # not the start of "2.5GT/s"
    Kind.PREFILL: _words(
        r"prefill|prompt[ _](?:processing|eval\w{0,6}|speed|throughput)|prompt(?=:| ~?\d| (?:went|fell|drop|is|was))"
        r"|pp\d{0,6}|ttft|(?:time to )?first[ -]token"
    ),
    Kind.DECODE: _words(r"decod(?:e|ing)|(?:token |text )?gen(?:eration)?|eval|tg\d{0,6}|tpot"),
    Kind.HEDGE: _words(
        r"expect\w{0,6}|should|would|could|might|ought|hop(?:e|ed|ing)|want(?:ed)?|promis\w{1,3}|claim\w{0,3}"
        r"|advertis\w{1,3}|theor\w{1,9}|on paper|in principle|estimate\w?|est"
        r"|calculat\w{1,4}|predict\w{0,4}|ideal\w{0,2}"
        r"|target|goal|ceiling|upper bound|(?<!back )(?<!went )up to|published|quoted|supposed"
        r"|according|reportedly|readme"
        r"|others|people|someone|somebody|friend|colleague|reviews?|reviewers?|blog|vendor|leaderboard|if"
        r"|(?:you|they|he|she) (?:list|report|get|got|see|quote|post|measure|show|say|said|can|will)\w{0,3}"
        r"|(?:your|their) (?:\w{1,20} )?(?:numbers?|figures?|results?)|(?:load|sample|sampling) time"
    ),
    Kind.INSTEAD: _words(r"instead of|rather than|(?:down|up) from"),
    Kind.BACK: _words(
        r"(?:roll(?:ed|ing|s)?|go(?:ing)?|went|switch(?:ed|ing)?|mov(?:ed|ing)) ?back"
        r"|(?<!ing )(?<!ll )(?<!lls )back(?= to| on)"
        r"|downgrad(?:e[ds]?|ing)|revert(?:ed|ing|s)?|pinn(?:ed|ing)"
    ),
    Kind.EARLIER: _words(
        r"before|pre|prior|previous(?:ly)?|prev|earlier|old(?:er)?|former(?:ly)?|original(?:ly)?|used to|yesterday|ago"
        r"|last (?:week|month|year|night)|baseline|until|usual(?:ly)?|normally|initially|at first|parent|uninstalled"
    )
    + r"|<(?= ?v?\d{1,4}\.\d{1,4}\.\d)",
    Kind.LATER: _words(
        r"after(?:wards?)?|post|now(?:adays)?|since|today|current(?:ly)?|new(?:er|est)?|latest|recent|suddenly"
        r"|starting(?: from)?"
    )
    + r"|(?:>=|≥)(?= ?v?\d)",
    Kind.PAST: _words(r"was|were|had"),
    Kind.CHANGE: _words(
        r"up(?:dat|grad)(?:e[ds]?|ing)|bump(?:ed|ing)?|mov(?:ed|ing)|migrat(?:ed|ing)|switch(?:ed|ing)|rebuil(?:t|ding)|swapp(?:ed|ing)"
        r"|(?:git|docker) pull|pull(?:ed|ing)|install(?:ed|ing)|introduc(?:e[ds]|ing)|bisect\w{0,3}"
    ),
    Kind.SLOWER: _words(
        r"performance (?:is )?downgrad\w{1,3}"
        r"|slower|slow(?:ed|s|ing)|slow[ -]?downs?|worse|longer|as long|regress\w{0,4}|degrad\w{1,5}|drop(?:s|ped)?"
        r"|s[au]nk|sinks|sags|dip(?:s|ped)|plunged|fell|falls?|lost|los(?:es|s)|decreas\w{1,3}|tank(?:ed|s)|plummet\w{0,2}|collaps\w{1,2}|lower"
    ),
    Kind.FASTER: _words(r"(?<!no )(?:faster|quicker|better)"),
    Kind.BAD: _words(
        rf"slow(?:ly)?|bad|crawl\w{{0,3}}|sluggish|broken|breaking|offending|affected|stuck|throttled"
        r"|tak(?:es?|ing) (?:forever|ages)"
        r"|(?:runs?|running|ran|back|only) (?:\w{1,12} )?(?:on|to|uses) (?:the |my )?cpu|cpu[ -]only"
        rf"|(?:{_NOT}|stopped) us(?:es?|ing) (?:the |my )?gpu|no better|{_NOT} (?:fast|good|fine|ok)"
    ),
    Kind.GOOD: _words(
        rf"fast|quick|good|fine|ok(?:ay)?|normal|healthy|recovered|fixed"
        rf"|work(?:s|ed|ing)|unaffected|{_NOT} (?:slow(?:er)?|affected|happen|occur)"
        r"|(?:no|without(?: any)?) (?:\w{1,12} )?(?:slow ?down|regression|drop|slower)"
    ),
    Kind.FROM: _words("from"),
    Kind.TO: _words("to") + r"|[-=]{1,3}>|[→⇒➜]",
    Kind.THAN: _words(r"than|vs\.?|versus|compared (?:to|with)|against|relative to"),
    Kind.CONTRAST: _words(r"but|while|whereas|however|although|though|yet|then"),
    Kind.RELEASE: _words(r"versions?|ver|releases?|builds?|commits?|tag|image|container|wheels?|binary|lts"),
    Kind.FILLER: _words(
        r"about|around|approx(?:imately)?|roughly|only|just|barely|nearly|almost|some|like|the|(?<!-)an?|my|our|steady|solid"
        r"|at (?:most|best)|max(?:imum)? of|below|mere|over|under(?= \d)|down|average|avg|mean|median"
    )
    + r"|[~≈]",
    Kind.WORD: r"[^\W_][\w]{0,60}(?:['’][a-z]{1,2}\b)?",
    Kind.MARK: r"\S",
}
