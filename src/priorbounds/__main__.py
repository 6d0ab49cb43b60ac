from priorbounds.command import main

raise SystemExit(main())
