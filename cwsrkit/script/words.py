"""Every spelling of the language's own words, each mapped to its English one. Case never matters."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping

from cwsrkit.errors import suggest


def _spellings(listed: str) -> dict[str, str]:
    """From groups such as "when/当", whose first spelling is the usual one."""
    groups = [group.split("/") for group in listed.split()]
    return {spelling.casefold(): group[0] for group in groups for spelling in group}


STATEMENTS = _spellings("""
    Model/模型 Scale/尺度/层级 Field/字段/状态场 Derived/派生 Input/输入 Ref/引用 Network/网络
    Param/Parameter/参数 Let/令 When/当 Always/总是 Otherwise/Else/否则 Link/链接 Track/追踪
    Watch/Deviation/监视/偏差 Converge/收敛 Evolve/演化 Invariant/不变量 Sleep/休眠
""")

OPERATORS = _spellings("and/且/&/&& or/或/|/|| not/非/~/! xor/^ <=/≤ >=/≥ !=/≠ ->/→")

CONSTANTS = {
    **dict.fromkeys(["true", "真"], True),
    **dict.fromkeys(["false", "假"], False),
    **dict.fromkeys(["none", "null", "空"], None),
    **dict.fromkeys(["inf", "infinity"], float("inf")),
    "nan": float("nan"),
}

OPTIONS = _spellings("""
    level/层级/级别 size/数量 within/属于 range/范围 bounds/边界 unit/单位 reference/参考值/参考
    max_step/最大步长 values/取值 to/指向 capacity/容量 optional/可选 nodes/节点 directed/有向
    threshold/阈值 priority/优先级 after/延迟 overlap/重叠 cancellable/可取消 every/周期 rising/上升沿
    cooldown/冷却 weight/权重 weights/权重 method/方式 mode/模式 strength/强度 name/名称 window/窗口
    target/目标 tolerance/容差 scale/尺度 decay/衰减率 tags/标签 strategy/收敛策略/策略 minimize/最小化
    step/步长 accept/接受 when/当 keep/保留 by/按 where/其中 empty/空值 per/每 partial/部分
    dt/时间步 start/开始 graded/分级 column/列 label/标识 radius/半径 diagonal/对角 wrap/环绕
""")

FUNCTIONS = _spellings("""
    fuse/连续融合/融合 experience/使用经验 condition/条件 sum/求和 mean/平均 min/最小 max/最大 count/计数
    density/密度 chance/概率 uniform/均匀 normal/正态 transfer/转移 emit/发出 happened/发生 cancel/取消
    table/表格 read_table/读取表格 grid/网格 spawn/生成 remove/移除 ramp_to/渐变 flow/流入 between/介于
    neighbors/neighbours/邻居 random/随机 slope/斜率 lag/滞后 error/误差 strength/强度 tick/时刻
    std/标准差 median/中位数 quantile/分位数
""")

CHOICES = {
    "level": _spellings("macro/宏观/宏 meso/中观/中 micro/微观/微"),
    "method": _spellings("""
        mean/avg/average/WeightedAvg/平均/加权平均 sum/求和 min/最小 max/最大 count/计数 density/密度
    """),
    "mode": _spellings("bias/偏移 limit/限制 redirect/重定向"),
    "strategy": _spellings("""
        observe/ObserveOnly/观察 local/LocalAdjustment/局部 global/GlobalDampening/全局
        protect/SystemProtection/保护
    """),
}

ARROWS = _spellings("aggregate/聚合 constrain/约束")
DURATIONS = _spellings("W/周 D/day/days/天 h/hour/hours/小时 min/分钟 s/秒 ms us")


def english(word: str, spellings: Mapping[str, str]) -> str:
    """A word with no other spelling is its own."""
    return spellings.get(word.casefold(), word.casefold())


def nearest(name: str, known: Iterable[str]) -> str:
    """Points from a mistyped name to the `known` ones."""
    name, known = name[:100], list(known)
    if name.isascii():
        return suggest(name, known)
    # Most Chinese words have two characters, of which a slip changes half.
    close = difflib.get_close_matches(name, [item.rpartition(".")[2] for item in known], 1, 0.5)
    return suggest(close[0] if close else name, known)


def likely(word: str, known: Iterable[str], spellings: Mapping[str, str]) -> str:
    """As `nearest` for the language's own words, in the script that the word was typed in."""
    known = list(known)
    if word.isascii():
        return nearest(word.capitalize() if known and known[0].istitle() else word.casefold(), known)
    others = [spelling for spelling, usual in spellings.items() if usual in known and not spelling.isascii()]
    return nearest(word, [*others, *known])
