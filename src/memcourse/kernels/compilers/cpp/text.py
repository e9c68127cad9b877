"""Find the definitions in CUDA C++ text. This only matches braces, and does not parse C++."""

import re
from functools import lru_cache
from typing import NamedTuple

_NOT_CODE = re.compile(
    r"""//(?:\\\n|[^\n])*+|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"|(?<!\w)'(?:[^'\\\n]|\\.)*+'""",
    re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*+", re.MULTILINE)
_OPENS_A_SCOPE = re.compile(r"\s*(?:(?:inline\s+)?namespace\b[\w:\s]*|extern\s*)")
_KERNEL = re.compile(
    r"__global__(?:\s|\w++(?!\s*\()|__\w++\s*\([^{;]*?\)|[:*&])*?\b(?!__)(\w+)\s*\("
)
_MACRO = re.compile(r"#\s*define\s+(\w+)(.*)", re.DOTALL)


class Definition(NamedTuple):
    start: int
    stop: int
    lines: range
    code: str  # without comments, strings and directives

    def may_be_needed_by(self, kernel: str) -> bool:
        """Host code and other kernels are not needed."""
        if self.kernel:
            return self.kernel[1] == bare(kernel)
        return bool(re.search(r"__(global|device|constant)__", self.code))

    @property
    def kernel(self) -> re.Match[str] | None:
        """Matches from `__global__` to the bracket after the kernel's name."""
        return _KERNEL.search(self.code) if "{" in self.code else None

    @property
    def head(self) -> str:
        """What comes before the body or the value, without attributes and template brackets."""
        code = re.sub(r"\b(?:__\w+|alignas|decltype)\s*\((?:[^()]|\([^()]*\))*\)", " ", self.code)
        code = re.sub(r"\boperator\s*(?:\(\s*\)|[^\w\s(]+)", "operator", code.partition("{")[0])
        return re.split(r"[=;]", _without_nested(r"<[^<>]*>|\[[^][]*\]", code))[0]

    @property
    def names(self) -> set[str]:
        """The names that it declares, as far as the text shows them."""
        if re.search(r"\benum\b", head := self.head):
            return words(self.code) - {"enum", "class", "typedef", "int", "unsigned"}
        last = re.findall(r"\w+", re.split(r"\(|(?<!:):(?!:)|\bfinal\b", head)[0])[-1:]
        return {*last, *re.findall(r",\s*(\w+)\s*=", "" if "{" in self.code else self.code)}


def _without_nested(pattern: str, code: str) -> str:
    while (simpler := re.sub(pattern, " ", code)) != code:
        code = simpler
    return code


def words(code: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", code))


def _spaces(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])


@lru_cache(maxsize=64)
def code_of(text: str) -> str:
    """The text with spaces in place of its comments and strings."""
    return _NOT_CODE.sub(_spaces, text)


def directives(text: str) -> list[re.Match[str]]:
    return list(_DIRECTIVE.finditer(code_of(text)))


def macros(text: str) -> list[tuple[str, str]]:
    """The name and the rest of each `#define`."""
    found = (_MACRO.match(directive[0].lstrip()) for directive in directives(text))
    return [(macro[1], macro[2]) for macro in found if macro]


@lru_cache(maxsize=64)
def definitions(text: str) -> list[Definition]:
    """The functions, types and variables that stand alone or in a namespace."""
    code = _DIRECTIVE.sub(_spaces, code_of(text))
    found, start, depth, counted, line = [], 0, 0, 0, 1
    for mark in re.finditer(r"[{;]|\}(?:\s*;)?", code):
        if mark[0] == "{" and not depth and _OPENS_A_SCOPE.fullmatch(code, start, mark.start()):
            start = mark.end()
            continue
        depth += (mark[0] == "{") - (mark[0][0] == "}")
        if depth == 0:
            own = code[start : mark.end()].lstrip()
            start = mark.end() - len(own)
            line, counted = line + code.count("\n", counted, start), start
            found.append(
                Definition(start, mark.end(), range(line, line + own.count("\n") + 1), own)
            )
        if depth <= 0:
            start, depth = mark.end(), 0
    return found


def without(text: str, definition: Definition) -> str:
    """Leave out a definition. Its directives stay, and so do the numbers of all lines."""
    part = text[definition.start : definition.stop]
    kept = _DIRECTIVE.finditer(_NOT_CODE.sub(_spaces, part))
    blank = re.sub(r"[^\n]", " ", part)
    for directive in kept:
        blank = (
            blank[: directive.start()] + part[slice(*directive.span())] + blank[directive.end() :]
        )
    return text[: definition.start] + blank + text[definition.stop :]


def bare(name: str) -> str:
    """A kernel's name with no namespace and no template arguments."""
    return name.partition("<")[0].rpartition("::")[2].strip()


def kernels(text: str) -> dict[str, Definition]:
    return {found[1]: each for each in definitions(text) if (found := each.kernel)}


def parameter_names(definition: Definition) -> list[str]:
    assert definition.kernel
    inside = definition.code[definition.kernel.end() :].partition("{")[0].rpartition(")")[0]
    inside = _without_nested(r"<[^<>]*>|\[[^][]*\]|\((?!\s*\*)[^()]*\)", inside)
    parts = [re.findall(r"\w+", part.partition("=")[0]) for part in inside.split(",")]
    return [part[-1] if len(part) > 1 else "" for part in parts if part not in ([], ["void"])]


def is_unfinished(text: str) -> bool:
    """Whether a line holds only `...`, which marks where an answer goes and does not compile."""
    return bool(re.search(r"(?m)^[ \t]*\.\.\.[ \t]*$", code_of(text)))


def is_unstarted(text: str) -> bool:
    """Whether a kernel or a loop only declares variables, and then ends with `...` or `// ...`."""
    mark = re.search(r"(?m)^[ \t]*(//[ \t]*)?\.\.\.[ \t]*$", text)
    if not mark or not (after := code_of(text)[mark.end() :].strip()).startswith("}"):
        return False
    before = code_of(text)[: mark.start()]
    head, _, body = before.partition("{") if after == "}" else before.rpartition("{")
    if after != "}" and not re.search(r"\bfor\s*\([^{}]*$", head):
        return False
    return bool(re.fullmatch(r"(\s*(const\s+)?\w+[\s*&]+\w+\s*=[^;{}]*;)*\s*", body))
