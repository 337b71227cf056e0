def get_instruction_sets() -> tuple[str, ...]:
    """The builds that this processor runs, slowest first."""
