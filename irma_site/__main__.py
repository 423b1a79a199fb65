from irma_site.command import main

main()
