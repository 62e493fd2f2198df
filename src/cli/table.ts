/** Rows in columns. The first is set to the left, and the `others` as asked. */
export function table(rows: string[][], others: 'left' | 'right' = 'right'): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0))
  const align = (cell: string, column: number): string =>
    column > 0 && others === 'right' ? cell.padStart(widthOf(column)) : cell.padEnd(widthOf(column))
  return rows.map((row) => row.map(align).join('  ').trimEnd()).join('\n')
}
