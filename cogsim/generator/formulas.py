"""Constraints as functions of named columns, from a Python callable or a spec's formula."""

import ast
import re
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from typing import Any

import numpy as np
from simpleeval import InvalidExpression, SimpleEval

from cogsim.core.errors import CogsimError, build_unknown_name_error

Formula = Callable[[Mapping[str, np.ndarray]], Any]

MAX_FORMULA_LENGTH = 500
_CONJUNCTION_HINT = "join conditions with & or |, each in brackets, as in (x1 > 0.2) & (x1 < 0.4)"
_CONSTANTS = {"pi": np.pi, "e": np.e}
_FUNCTIONS = {
    name: getattr(np, name)
    for name in ("sin", "cos", "tan", "tanh", "exp", "log", "sqrt", "abs", "floor", "ceil", "round")
} | {"min": np.minimum, "max": np.maximum}
_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
}
_ALLOWED_NODE_TYPES = (ast.Expr, ast.Name, ast.Load, ast.BinOp, ast.UnaryOp, *_OPERATORS)


def to_identifier(column_name: str) -> str:
    """Convert `column_name` to its spelling in formulas: `petal length` to `petal_length`."""
    return re.sub(r"\W+", "_", column_name).strip("_")


def compile_formula(
    definition: str | Callable[..., Any], available_names: Sequence[str]
) -> tuple[Formula, list[str]]:
    """Return `definition` as a function of columns, and the `available_names` that it uses."""
    if isinstance(definition, str):
        tree = parse_formula(definition)
        function_nodes = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
        names = [
            node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and node not in function_nodes
        ]
        argument_names = [
            name
            for name in dict.fromkeys(names)
            if name in available_names or name not in _CONSTANTS
        ]
        evaluator = SimpleEval(_OPERATORS, _FUNCTIONS)

        def evaluate_formula(columns: Mapping[str, np.ndarray]) -> Any:
            evaluator.names = {**_CONSTANTS, **columns}
            return evaluator.eval(definition, tree)

    else:
        if isinstance(definition, np.ufunc):
            example_name = available_names[0] if available_names else "x1"
            raise CogsimError(
                "a function's parameters must name its inputs, as in "
                f"lambda {example_name}: np.{definition.__name__}(...)"
            )
        parameters = signature(definition, annotation_format=Format.FORWARDREF).parameters.values()
        if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters):
            argument_names = list(available_names)
        else:
            argument_names = [
                parameter.name
                for parameter in parameters
                if parameter.name in available_names or parameter.default is Parameter.empty
            ]

        def evaluate_formula(columns: Mapping[str, np.ndarray]) -> Any:
            try:
                return definition(**{name: columns[name] for name in argument_names})
            except (TypeError, ValueError) as error:
                error.add_note(
                    f"A constraint is called with arrays: use numpy, and {_CONJUNCTION_HINT}."
                )
                raise

    for name in argument_names:
        if name not in available_names:
            raise build_unknown_name_error("input", name, available_names)
    return evaluate_formula, argument_names


def parse_formula(text: str) -> ast.AST:
    """Parse `text`, and raise `CogsimError` unless it is only arithmetic. It is never executed."""
    if len(text) > MAX_FORMULA_LENGTH or ";" in text or "\n" in text.strip():
        raise CogsimError(
            f"a formula is one expression of at most {MAX_FORMULA_LENGTH} characters, "
            f"not {text!r:.60}"
        )
    try:
        tree = SimpleEval.parse(text)
    except SyntaxError, ValueError, MemoryError, InvalidExpression:
        raise CogsimError(f"cannot read the formula {text!r}") from None
    for node in ast.walk(tree):
        match node:
            case ast.Constant(value=int() | float() as number) if number < 2**63:
                pass
            case ast.Compare(ops=[_]):
                pass
            case ast.Compare() | ast.BoolOp():
                raise CogsimError(
                    f"the formula {text!r} may hold only arithmetic: {_CONJUNCTION_HINT}"
                )
            case ast.Call(func=ast.Attribute(attr=name)) if name in _FUNCTIONS:
                raise CogsimError(f"write plain {name}(...), with no dot, in the formula {text!r}")
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in _FUNCTIONS:
                    raise build_unknown_name_error("function", name, _FUNCTIONS)
                if len(arguments) != (argument_count := 2 if name in ("min", "max") else 1):
                    raise CogsimError(
                        f"{name} takes {argument_count} number(s), in the formula {text!r}"
                    )
            case ast.BitXor():
                raise CogsimError(f"write a power as **, not ^, in the formula {text!r}")
            case _ if not isinstance(node, _ALLOWED_NODE_TYPES):
                raise CogsimError(f"the formula {text!r} may hold only arithmetic")
    return tree
