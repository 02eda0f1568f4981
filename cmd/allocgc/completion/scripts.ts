// What `allocgc completion` prints. Each script gives the line up to the cursor to `allocgc __complete`, and knows no
// command or flag itself. No script evaluates the line or the answer.

const bash = `# Completion of allocgc for bash.
_allocgc() {
  local kind word rest
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\\t' read -r word rest; do COMPREPLY+=("$word"); done
  } < <(COMP_LINE=\${COMP_LINE:0:COMP_POINT} command allocgc __complete </dev/null 2>/dev/null)
  case $kind in
    files) compopt -o default ;;
    directories) compopt -o dirnames ;;
  esac
  return 0
}
complete -F _allocgc allocgc
`;

const zsh = `#compdef allocgc
_allocgc() {
  local -a lines
  lines=("\${(@f)$(COMP_LINE="\${words[1,CURRENT-1]} $PREFIX" command allocgc __complete </dev/null 2>/dev/null)}")
  compset -P 1 '--*='
  case $lines[1] in
    files) _files ;;
    directories) _files -/ ;;
    *)
      shift lines
      lines=("\${(@)lines/$'\\t'/:}")
      _describe allocgc lines
      ;;
  esac
}
if [[ $funcstack[1] == _allocgc ]]; then _allocgc "$@"; else compdef _allocgc allocgc; fi
`;

const fish = `# Completion of allocgc for fish.
function __allocgc_complete
    command -q allocgc; or return
    set -l token (commandline --current-token --cut-at-cursor)
    set -lx COMP_LINE (commandline --current-process --cut-at-cursor | string collect)
    set -l lines (command allocgc __complete </dev/null 2>/dev/null)
    switch "$lines[1]"
        case files
            # For a command that it does not know, fish completes paths.
            complete --do-complete "__allocgc_path $token"
        case directories
            complete --do-complete "__allocgc_path $token" | string match -- '*/'
        case words
            set -l flag (string match --regex -- '^--[^=]*=' "$token")
            string join -- \\n "$flag"$lines[2..]
    end
end
complete --command allocgc --no-files --arguments '(__allocgc_complete)'
`;

export const SCRIPTS = { bash, zsh, fish };
