"""translate.py FILE.ptx... prints C in which each kernel is a function that runs one thread.

It knows only the instructions that Boustro's kernels use, and stops at any other. A register is an
unsigned integer of its size, whose bits each instruction reads as the type in its name.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

# The C for each instruction, by its name without the type. {0}, {1} and so on are its sources.
EXPRESSIONS = {
    "abs": "fabsf({0})",
    "add": "{0} + {1}",
    "and": "{0} & {1}",
    "bfe": "{0} << (32 - {1} - {2}) >> (32 - {2})",
    "bfi": "insert_bits({0}, {1}, {2}, {3})",
    "cvta.to.global": "{0}",
    "div": "{1} ? {0} / {1} : -1",
    "div.rn": "{0} / {1}",
    "ex2.approx.ftz": "exp2f({0})",
    "fma.rm": "fma_rounded_down({0}, {1}, {2})",
    "fma.rn": "fmaf({0}, {1}, {2})",
    "mad.lo": "{0} * {1} + {2}",
    "mov": "{0}",
    "mul": "{0} * {1}",
    "mul.lo": "{0} * {1}",
    "neg": "-{0}",
    "not": "~{0}",
    "or": "{0} | {1}",
    "rcp.approx.ftz": "1 / {0}",
    "rcp.rn": "1 / {0}",
    "rem": "{1} ? {0} % {1} : -1",
    "selp": "{2} ? {0} : {1}",
    "shl": "{1} < 8 * sizeof({0}) ? {0} << {1} : 0",
    "shr": "{1} < 8 * sizeof({0}) ? {0} >> {1} : {0} < 0 ? -1 : 0",
    "sqrt.rn": "sqrtf({0})",
    "sub": "{0} - {1}",
    "xor": "{0} ^ {1}",
    # Of a NaN and a number, these give the number.
    "max": "{0} > {1} || {1} != {1} ? {0} : {1}",
    "min": "{0} < {1} || {1} != {1} ? {0} : {1}",
    # A conversion's name ends in two types: the result's, and the source's.
    "cvt.rn.f32": "{0}",
    "cvt.rzi.u32": "truncated_to_u32({0})",
    "cvt.sat.f32": "{0} > 1 ? 1 : {0} > 0 ? {0} : 0",
    "cvt.u32": "{0}",
    "cvt.u64": "{0}",
    # A comparison that ends in "u" is also true if a source is a NaN.
    "setp.eq": "{0} == {1}",
    "setp.ne": "{0} < {1} || {0} > {1}",
    "setp.lt": "{0} < {1}",
    "setp.le": "{0} <= {1}",
    "setp.gt": "{0} > {1}",
    "setp.ge": "{0} >= {1}",
    "setp.neu": "{0} != {1}",
    "setp.ltu": "!({0} >= {1})",
    "setp.leu": "!({0} > {1})",
    "setp.gtu": "!({0} <= {1})",
    "setp.geu": "!({0} < {1})",
}
REGISTER_TYPES = {"p": "bool", "rs": "u16", "r": "u32", "f": "u32", "rd": "u64", "SPL": "u64"}
REGISTER = re.compile(r"%(SPL|(?:p|rs|r|f|rd)\d+)\b")


def c_type(ptx_type):
    return "bool" if ptx_type == "pred" else ptx_type.replace("b", "u")


def declare(register):
    return f"{REGISTER_TYPES[register.rstrip('0123456789')]} reg_{register};"


class Kernel:
    def __init__(self, ptx):
        self.ptx = ptx
        text = re.sub(r"//.*", "", ptx)
        self.name, parameters, body = re.search(r"\.entry (\w+)\((.*?)\)\s*{(.*)}", text, re.S).groups()

        # The C for the address of each parameter, and of each array in shared and local memory.
        names = re.findall(r"\w+_param_\d+", parameters)
        self.addresses = {name: f"(u64)thread->parameters[{i}]" for i, name in enumerate(names)}
        self.buffers = parameters.count("[16]")
        self.scalars = len(names) - self.buffers
        self.sizes = {"shared": 0, "local": 0}
        for space, name, size in re.findall(r"\.(shared|local) \.align \d+ \.b8\s+(\w+)\[(\d+)\]", body):
            owner = "thread" if space == "shared" else "state"
            self.addresses[name] = f"(u64)({owner}->{space} + {self.sizes[space]})"
            self.sizes[space] += (int(size) + 15) // 16 * 16

        # A register that appears on both sides of a label or barrier may have to outlive a call.
        sections = re.split(r"\$\w+:|bar\.sync", body)
        uses = Counter(name for section in sections for name in set(REGISTER.findall(section)))
        self.kept = sorted(name for name in uses if uses[name] > 1)
        self.temporary = sorted(name for name in uses if uses[name] == 1)

        self.barriers = 0
        statements = (it.strip() for it in re.sub(r"(\$\w+:)", r"\1;", body).split(";"))
        self.code = [self.statement(it) for it in statements if it and not it.startswith(".")]

    def register(self, operand):
        name = REGISTER.fullmatch(operand)[1]
        return f"state->reg_{name}" if name in self.kept else f"reg_{name}"

    def read(self, operand, kind):
        if operand in self.addresses:
            bits = self.addresses[operand]
        elif REGISTER.fullmatch(operand):
            bits = self.register(operand)
        elif operand.startswith("%"):
            bits = f"thread->{operand[1:]}"
        else:
            bits = operand.replace("0f", "0x", 1) if operand.startswith("0f") else f"({operand})"
        return f"BITS_AS({kind}, u{kind[1:]}, {bits})" if kind[0] == "f" else f"(({kind}){bits})"

    def write(self, operand, kind, value):
        bits = f"BITS_AS(u{kind[1:]}, {kind}, {value})" if kind[0] == "f" else f"({kind})({value})"
        return f"{self.register(operand)} = {bits};"

    def access(self, is_load, kind, address, values):
        """A load or a store of one value, or of a vector."""
        base, _, offset = address.strip("[]").partition("+")
        size = f"{len(values)} * sizeof({kind})"
        steps = [
            self.write(value, kind, f"at[{i}]") if is_load else f"at[{i}] = {self.read(value, kind)};"
            for i, value in enumerate(values)
        ]
        return f"{{ {kind} *at = aligned({self.read(base, 'u64')} + {offset or 0}, {size}); {' '.join(steps)} }}"

    def statement(self, text):
        if text.endswith(":"):
            return f"{text};"
        if guard := re.fullmatch(r"@(!?)(\S+)\s+(.*)", text):
            return f"if ({guard[1]}{self.register(guard[2])}) {{ {self.statement(guard[3])} }}"
        instruction, *operands = re.split(r"[\s,{}]+", text.rstrip("}"))
        if instruction == "ret":
            return "return ENDED;"
        if instruction in ("bra", "bra.uni"):
            return f"goto {operands[0]};"
        if instruction == "bar.sync":
            self.barriers += 1
            return f"return {self.barriers}; barrier_{self.barriers}:;"

        name, _, ptx_type = instruction.rpartition(".")
        kind = c_type(ptx_type)
        if name.startswith("ld."):
            return self.access(True, kind, operands[-1], operands[:-1])
        if name.startswith("st."):
            return self.access(False, kind, operands[0], operands[1:])
        target, *sources = operands
        values = [self.read(source, "bool" if source.startswith("%p") else kind) for source in sources]
        if instruction == "not.pred":
            return self.write(target, kind, f"!{values[0]}")
        if name == "mul.wide":
            wide = f"{kind[0]}{2 * int(kind[1:])}"
            return self.write(target, wide, f"({wide}){values[0]} * {values[1]}")
        if name not in EXPRESSIONS or "{" in text:
            sys.exit(f"error: {self.name} has `{text}`. Add its instruction to {__file__}.")
        if name.startswith("cvt."):
            kind = name.rpartition(".")[2]
        return self.write(target, "bool" if name.startswith("setp.") else kind, EXPRESSIONS[name].format(*values))

    def definition(self):
        lines = [
            f"struct {self.name} {{",
            f"_Alignas(16) u8 local[{self.sizes['local']}];",
            *map(declare, self.kept),
            "};",
            f"static int run_{self.name}(const Thread *restrict thread, void *restrict kept, int place) {{",
            f"struct {self.name} *state = kept;",
            *map(declare, self.temporary),
            *(f"if (place == {i}) goto barrier_{i};" for i in range(1, self.barriers + 1)),
            *self.code,
            "}",
        ]
        return "\n".join(lines)

    def table_entry(self):
        name, sizes = self.name, f"{self.scalars}, {self.buffers}, {self.sizes['shared']}"
        return f'{{"{name}", {json.dumps(self.ptx)}, {sizes}, sizeof(struct {name}), run_{name}}},'


if __name__ == "__main__":
    kernels = [Kernel(Path(path).read_text()) for path in sys.argv[1:]]
    print('#include "kernel.h"', *map(Kernel.definition, kernels), sep="\n")
    print("const Kernel KERNELS[] = {", *map(Kernel.table_entry, kernels), "{0}};", sep="\n")
