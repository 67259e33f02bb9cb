// Reads the manual as a user would meet it.
import { existsSync, readFileSync, readdirSync } from 'node:fs'
import { dirname, join } from 'node:path'

export const blocks = (markdown, language) =>
  [...markdown.matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, 'gm'))].map(([, code]) => code)

export const pagesOf = root => [
  ...['README.md', 'CONTRIBUTING.md'].map(name => join(root, name)),
  ...['docs', 'examples'].flatMap(folder =>
    readdirSync(join(root, folder), { recursive: true })
      .filter(name => name.endsWith('.md'))
      .map(name => join(root, folder, name)),
  ),
]

const prose = file => readFileSync(file, 'utf8').replace(/^```[^]*?^```/gm, '')
const anchorsOf = file =>
  [...prose(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

/** Links to a file or a heading that is not under `root`. */
export function brokenLinks(root) {
  return pagesOf(root).flatMap(page =>
    [...prose(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page
      return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : [`${page}: ${link}`]
    }),
  )
}
