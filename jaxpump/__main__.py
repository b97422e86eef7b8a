"""`python -m jaxpump`."""

from jaxpump.cli import main

main()
