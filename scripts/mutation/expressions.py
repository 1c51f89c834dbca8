"""Finds the expressions of the RTL that become logic, by elaborating each suite's design with slang."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyslang
from pyslang import ast, syntax

from hwres.toolchain.cocotb import BenchDesign

Kind = ast.ExpressionKind
_VALUES = (Kind.NamedValue, Kind.HierarchicalValue, Kind.ElementSelect, Kind.RangeSelect, Kind.MemberAccess)


@dataclass(frozen=True, order=True)
class Span:
    """A piece of a source file, in bytes."""

    path: Path
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.path.read_bytes()[self.start : self.end].decode()

    @property
    def line(self) -> int:
        return self.path.read_bytes().count(b"\n", 0, self.start) + 1


@dataclass(frozen=True, order=True)
class Variant:
    """A module with its parameters."""

    module: str
    parameters: tuple[tuple[str, int], ...]


@dataclass
class Expression:
    """One expression of the source, with what is known of it from all of its instances."""

    span: Span
    signed: bool
    constant: bool
    is_value: bool  # a name, or a part of one
    enum_members: list[str]
    operation: tuple[Span, str, Span] | None
    width: int = 0  # the largest
    variants: set[Variant] = field(default_factory=set)  # in whose own logic it stands


class Elaboration:
    """The expressions of every design that has been added."""

    def __init__(self) -> None:
        self.expressions: dict[Span, Expression] = {}
        self.below: dict[Variant, set[Variant]] = {}  # each variant, with all that it instantiates

    def add(self, design: BenchDesign) -> dict[str, Variant]:
        """Elaborate a design. Returns its top, under the name "", and the top's instances."""
        self._sources = pyslang.SourceManager()
        for folder in design.include_dirs:
            self._sources.addUserDirectories(str(folder))
        options = ast.CompilationOptions()
        options.topModules = {design.top}
        options.paramOverrides = [f"{name}={value}" for name, value in design.parameters.items()]
        compilation = ast.Compilation(pyslang.Bag([options]))
        compilation.addSyntaxTree(syntax.SyntaxTree.fromFiles(list(map(str, design.sources)), self._sources))
        (top,) = compilation.getRoot().topInstances
        instances = {member.name: member for member in top.body if isinstance(member, ast.InstanceSymbol)}
        return {name: self._add_instance(instance) for name, instance in {"": top, **instances}.items()}

    def _add_instance(self, instance: ast.InstanceSymbol) -> Variant:
        parameters = [each for each in instance.body.parameters if not each.isLocalParam]
        values = tuple((each.name, int(each.value.value)) for each in parameters)
        variant = Variant(instance.definition.name, values)
        if variant not in self.below:
            self.below[variant] = {variant}
            context = ast.EvalContext(instance.body)
            for member in _members(instance.body):
                if isinstance(member, ast.InstanceSymbol):
                    self.below[variant] |= self.below[self._add_instance(member)]
                for root in _roots_of_member(member):
                    self._add_expression(root, variant, context)
        return variant

    def _add_expression(self, node: ast.Expression, variant: Variant, context: ast.EvalContext) -> None:
        node = _without_implicit_conversion(node)
        constant = node.kind != Kind.Assignment and node.eval(context).value is not None
        # A variable of type int is the index of a loop that synthesis unrolls.
        is_loop_index = not constant and node.type.isPredefinedInteger
        if node.syntax and node.type.isIntegral and node.kind != Kind.Assignment and not is_loop_index:
            span = self._span(node)
            found = self.expressions.setdefault(span, self._describe(node, constant))
            found.constant &= constant
            found.width = max(found.width, node.type.bitWidth)
            found.variants.add(variant)
        if not constant:
            for operand in _operands(node):
                self._add_expression(operand, variant, context)

    def _describe(self, node: ast.Expression, constant: bool) -> Expression:
        operation = None
        if node.kind == Kind.BinaryOp and node.left.kind != Kind.LValueReference:
            operation = (self._span(node.left), node.op.name, self._span(node.right))
        members = [member.name for member in node.type.canonicalType] if node.type.isEnum else []
        return Expression(
            self._span(node), node.type.isSigned, constant, node.kind in _VALUES, members, operation
        )

    def _span(self, node: ast.Expression) -> Span:
        extent = _without_implicit_conversion(node).syntax.sourceRange
        path = Path(self._sources.getFullPath(extent.start.buffer))
        return Span(path, extent.start.offset, extent.end.offset)


def _members(scope: ast.Scope) -> Iterator[ast.Symbol]:
    """Those of a module, and of the generate blocks that its parameters select."""
    for member in scope:
        if isinstance(member, ast.GenerateBlockArraySymbol):
            yield from _members(member)
        elif isinstance(member, ast.GenerateBlockSymbol):
            yield from () if member.isUninstantiated else _members(member)
        else:
            yield member


def _roots_of_member(member: ast.Symbol) -> list[ast.Expression]:
    """Clocks are left out, and so are the `unused` signals that exist only to satisfy lint."""
    if isinstance(member, ast.InstanceSymbol):
        inputs = [each for each in member.portConnections if each.port.direction == ast.ArgumentDirection.In]
        return [each.expression for each in inputs if each.expression and each.port.name != "clk_i"]
    if isinstance(member, ast.ContinuousAssignSymbol):
        is_unused = str(member.assignment.left.syntax).split()[-1].startswith("unused")
        return [] if is_unused else [member.assignment]
    return _roots_of_statement(member.body) if isinstance(member, ast.ProceduralBlockSymbol) else []


def _roots_of_statement(body: ast.Statement) -> list[ast.Expression]:
    """Assignments, conditions and the selectors of cases. Loop bounds and case labels are left out."""
    roots = []

    def collect(node: object) -> None:
        if isinstance(node, ast.ConditionalStatement):
            roots.extend(condition.expr for condition in node.conditions)
        elif isinstance(node, ast.ExpressionStatement | ast.CaseStatement):
            roots.append(node.expr)

    body.visit(collect)
    return roots


def _operands(node: ast.Expression) -> list[ast.Expression]:
    """The parts of an expression that need not be constant. Those of a call include the function's body."""
    match node.kind:
        case Kind.Assignment:
            return [*_operands(node.left), node.right] if node.left.kind in _VALUES else [node.right]
        case Kind.BinaryOp:
            return [node.left, node.right]
        case Kind.UnaryOp | Kind.Conversion:
            return [node.operand]
        case Kind.ConditionalOp:
            return [*(condition.expr for condition in node.conditions), node.left, node.right]
        case Kind.Concatenation:
            return list(node.operands)
        case Kind.Replication:
            return list(node.concat.operands)
        case Kind.ElementSelect:
            return [node.selector] if node.selector.constant is None else []
        case Kind.Call:
            body = [] if node.isSystemCall else _roots_of_statement(node.subroutine.body)
            return [*node.arguments, *body]
    return []


def _without_implicit_conversion(node: ast.Expression) -> ast.Expression:
    while node.kind == Kind.Conversion and node.isImplicit:
        node = node.operand
    return node
