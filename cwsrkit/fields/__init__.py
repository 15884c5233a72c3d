"""Storage: the layout of scales, the calendar, columns, and their xarray form."""
