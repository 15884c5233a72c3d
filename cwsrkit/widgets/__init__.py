"""Views of a World for notebooks and browsers. Nothing here is imported until a view is asked for."""
