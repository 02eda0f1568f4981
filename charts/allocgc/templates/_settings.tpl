{{/* Settings go in the environment, so that a command run with kubectl exec has them too. Takes `settings` and the chart's `files`. */}}
{{- define "allocgc.settings" -}}
{{- $rules := .files.Get "generated/settings.json" | fromJson }}
{{- range $key, $value := .settings }}
{{- $text := include "allocgc.settingText" $value }}
{{- $rule := get $rules $key }}
{{- if and $text $rule (include "allocgc.breaksRule" (dict "text" $text "rule" $rule)) }}
{{- fail (printf "settings.%s: %q is not %s" $key $text $rule.expected) }}
{{- end }}
- name: ALLOCGC_{{ snakecase $key | upper }}
  value: {{ $text | quote }}
{{- end }}
{{- end -}}

{{/* A label with a space in its value stays one item, and a large number is not written as 1e+06. */}}
{{- define "allocgc.settingText" -}}
{{- if kindIs "slice" . -}}
  {{- range $index, $item := . }}{{ if $index }},{{ end }}{{ regexReplaceAll "^[^,]*=[^,]* [^,]*$" $item "\"${0}\"" }}{{ end -}}
{{- else -}}
  {{- ternary (toJson .) (toString .) (kindIs "float64" .) -}}
{{- end -}}
{{- end -}}

{{/* Empty if the program accepts `text`. This adds what a JSON schema cannot check, such as the length of a duration. */}}
{{- define "allocgc.breaksRule" -}}
{{- $rule := .rule -}}
{{- if and $rule.pattern (not (regexMatch $rule.pattern .text)) -}}
  true
{{- else if $rule.units -}}
  {{- $total := 0.0 -}}
  {{- range regexFindAll "[0-9.]+[a-z]*" (regexReplaceAll "[^0-9a-z.]" .text "") -1 -}}
    {{- $total = addf $total (mulf (regexFind "[0-9.]+" .) (get $rule.units (regexFind "[a-z]+" .) | default 1)) -}}
  {{- end -}}
  {{- if or (lt (round $total 0) $rule.least) (gt (round $total 0) $rule.most) }}true{{ end -}}
{{- else if $rule.notInName -}}
  {{- range $item := splitList "," .text -}}
    {{- if regexReplaceAll $rule.wrapping $item "" -}}
      {{- $parts := ternary (regexSplit "=" $item 2) (list $item) (hasKey $rule "notInValue") -}}
      {{- $name := regexReplaceAll $rule.wrapping (first $parts) "" -}}
      {{- if or (not $name) (regexMatch $rule.notInName $name) }}true{{ end -}}
      {{- range rest $parts -}}
        {{- $value := regexReplaceAll $rule.wrapping . "" -}}
        {{- if or (regexMatch $rule.notInValue $value) (and (contains " " $value) (not (regexMatch $rule.quote $item))) }}true{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
