name: Set up Cairn
description: Installs a release of Cairn and adds it to PATH
inputs:
  version:
    description: The release's tag. The default is the latest release.
    default: ""
  link:
    description: "`terraform` or `tofu`, to run Cairn under that name too"
    default: ""
  token:
    description: A token that can read the releases of this action's repository
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        GH_REPO: ${{ github.action_repository || github.repository }}
        GH_TOKEN: ${{ inputs.token }}
        LINK: ${{ inputs.link }}
        VERSION: ${{ inputs.version }}
      run: |
        case $LINK in
          "" | terraform | tofu) ;;
          *) echo "error: link must be terraform or tofu" >&2 && exit 1 ;;
        esac
        prefix=$(mktemp -d "$RUNNER_TEMP/cairn.XXXXXX")
        platform=$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
        gh release download --dir "$prefix/packages" --pattern SHA256SUMS --pattern "cairn-*-$platform.tar.gz" -- ${VERSION:+"$VERSION"}
        "$GITHUB_ACTION_PATH/packaging/install" "$prefix/packages" "$prefix"
        if [[ -n $LINK ]]; then ln -s cairn "$prefix/bin/$LINK"; fi
        echo "$prefix/bin" >>"$GITHUB_PATH"
