/* The other side of include/diaghost/diaghost.h and Diaghost.cs. */
#include "diaghost/agent/dh-agent.h"

#include "diaghost/diaghost.h"

static uint64_t n_spans;

/* Marks are sent in a pause too: a span may begin in one, and the recorder leaves out what it should. */
DH_EXPORT uint64_t
diaghost_agent_mark (int kind, const char *name, uint64_t number)
{
  DhAgentRegion *region = dh_agent_region_for (DH_AGENT_MARKS);
  DhAgentEvent fields = { .subject = number };

  if (region == NULL || DH_LOAD (region->stopped))
    return 0;

  switch (kind)
    {
    case DIAGHOST_MARK_BEGIN:
      fields.subject = DH_ADD (n_spans, 1) + 1;
      fields.stack = dh_agent_capture_stack (region, DH_CALLER);
      return dh_agent_send_text (region, DH_EVENT_SPAN_BEGIN, &fields, name ? name : "") ? fields.subject : 0;
    case DIAGHOST_MARK_END:
      return dh_agent_send (region, DH_EVENT_SPAN_END, &fields);
    case DIAGHOST_MARK_ADOPT:
      return dh_agent_send (region, DH_EVENT_SPAN_ADOPT, &fields);
    case DIAGHOST_MARK_COUNTER:
      return dh_agent_send_text (region, DH_EVENT_COUNTER, &fields, name ? name : "");
    case DIAGHOST_MARK_PAUSE:
      return dh_agent_send_and_wait (region, DH_EVENT_PAUSE, &fields);
    default:
      return kind == DIAGHOST_MARK_PROBE;
    }
}
