"""From findings to a line's verdicts: sizes, ignored regions, rules, strips and parts."""
