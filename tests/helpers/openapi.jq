# Input: an OpenAPI file. Prints each way in which $body, sent with $code, departs from it.
. as $spec
| def resolve: if has("$ref") then .["$ref"] as $ref | $spec | getpath($ref | split("/")[1:]) else . end;
  def faults($value; $at):
    resolve as $schema
    | ($value | if type == "number" and . == floor then "integer" else type end) as $type
    | if $type != $schema.type and [$type, $schema.type] != ["integer", "number"] then "\($at) is \($type), not \($schema.type)"
      elif $schema.enum and ($schema.enum | index($value) | not) then "\($at) cannot be \($value)"
      elif $schema.pattern and ($value | test($schema.pattern) | not) then "\($at) is malformed"
      elif $type == "array" then $value[] as $item | $schema.items | faults($item; $at + "[]")
      elif $type == "object" then
        ((($schema.required // []) - ($value | keys))[] | "\($at).\(.) is missing"),
        ($schema.properties // {} | to_entries[] | .key as $key | select($value | has($key))
          | .value | faults($value[$key]; "\($at).\($key)"))
      else empty end;
  .paths[$path][$method].responses[$code]
| if . then resolve | .content["application/json"].schema | faults($body; "")
  else "this status is not documented" end
