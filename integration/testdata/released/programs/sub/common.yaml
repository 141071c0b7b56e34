name: common
bolts:
  - {id: words, type: split}
  - {id: filled, type: map, with: {fields: {by: '"common"'}}}
streams:
  - {from: lines, to: words}
