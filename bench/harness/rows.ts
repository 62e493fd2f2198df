export const rows = Array.from({ length: 20_000 }, (_, id) => {
  return {
    id,
    name: `user ${id}`,
    email: `u${id}@example.com`,
    score: id * 1.5,
    active: id % 2 === 0,
    tags: ['a', 'b'],
  }
})

export const datedRows = rows.map((row) => ({ ...row, created: new Date(row.id) }))
