/** The input and output types of the formatters. */
import { formatCode, formatMessageBlock, joinParagraphs } from './markdown.ts';

export interface LinkContext {
  /** The repository's web URL. */
  webUrl: string;
  /** The commit that manifest links point to. */
  commit: string;
}

export interface CheckOutput {
  title: string;
  summary: string;
  text: string;
}

export interface Annotation {
  path: string;
  start_line: number;
  end_line: number;
  annotation_level: 'failure' | 'warning';
  title: string;
  message: string;
}

export interface Button {
  label: string;
  description: string;
  identifier: string;
}

export interface CheckView extends CheckOutput {
  conclusion: 'success' | 'failure' | 'neutral' | 'action_required';
  annotations: Annotation[];
  actions: Button[];
}

export interface CommentView {
  markdown: string;
  /** For an apply: whether it applied every change or left some pending. Absent if it had nothing to do. */
  work?: 'done' | 'undone';
  /** Updates an existing comment, but does not create one. */
  quiet?: boolean;
}

export function createRerunButton(label: string, description: string): Button {
  return { label, description, identifier: 'rerun' };
}

export function createApproveButton(digest: string): Button {
  return { label: 'Approve', description: 'Allow exactly the changes shown here', identifier: `approve:${digest}` };
}

export function formatReplyCheck(title: string, sender: string, text: string): { title: string; summary: string } {
  return { title, summary: joinParagraphs(`In answer to ${formatCode(sender)}:`, formatMessageBlock(text)) };
}

export function formatRejectedCheck(title: string, reason: string): CheckView {
  return {
    title: `${title} (GitHub refused the report)`,
    conclusion: 'failure',
    summary: joinParagraphs(formatMessageBlock(reason), 'The `sailplane` command shows what this check would have.'),
    text: '',
    annotations: [],
    actions: [],
  };
}
