#!/usr/bin/env python
from irma_site.command import main

if __name__ == "__main__":
    main()
