from spark_updates.cli import main

main()
