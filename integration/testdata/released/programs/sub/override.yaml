bolts:
  - {id: overridden, type: map, with: {fields: {by: '"override"'}}}
