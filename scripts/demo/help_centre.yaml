# The help centre of Printwren, a made-up photo printing service, with the tickets that each
# passage answers. Written by a model for this project.
- category: billing
  passage: "Billing: Unused prints can be refunded within 30 days of delivery. Refunds go back to the original payment method and take 5 business days."
  tickets:
    - How long does a refund take?
    - My prints came last week and I don't want them. Can I get my money back?
    - Where will my refund be sent?
    - I got my order two months ago. Is it too late for a refund?
    - What is the deadline for asking for a refund?
    - You approved my refund yesterday and I see no money yet.
    - Can you send the refund to a different card?
- category: billing
  passage: "Billing: The Plus plan costs $6 a month or $60 a year. It includes 200 GB of photo storage and 10 free prints each month."
  tickets:
    - How much is the Plus plan?
    - What do I pay for a whole year of Plus?
    - What do I get if I pay for Plus?
    - Does the price of Plus include any prints?
    - How much storage does the paid plan come with?
    - Can I pay for Plus monthly?
    - Is there a student price for Plus?
- category: billing
  passage: "Billing: We accept Visa, Mastercard and PayPal. We do not accept cash, cheques or bank transfers. Change your card under Settings > Payment."
  tickets:
    - Can I pay with PayPal?
    - Which cards do you take?
    - I have a new credit card. Where do I enter it?
    - May I pay by bank transfer?
    - Can I pay the courier in cash?
    - Is Mastercard OK?
    - My card expires soon, how do I change it?
- category: billing
  passage: "Billing: Invoices are under Settings > Invoices and download as PDF files. To show a VAT number on future invoices, add it under Settings > Payment. Past invoices cannot be changed."
  tickets:
    - Where do I find my invoices?
    - I need a PDF invoice for my accountant.
    - How do I get my VAT number on invoices?
    - Please correct the company name on last month's invoice.
    - What file format are the invoices?
    - Where can I download the bill for my last order?
    - Can you add my VAT number to an old invoice?
- category: billing
  passage: "Billing: To cancel the Plus subscription, open Settings > Plan and choose Cancel. There is no cancellation fee, and Plus stays active until the end of the paid period."
  tickets:
    - How do I cancel my subscription?
    - Is there a fee for cancelling Plus?
    - If I cancel today, do I lose Plus straight away?
    - I want to stop paying for Plus.
    - Where is the cancel button for my plan?
    - Will I be charged extra if I end my subscription early?
    - How long does Plus last after I cancel?
- category: billing
  passage: "Billing: If a payment fails, we try the card again after 3 days. If that fails too, the subscription is paused until you add a working card. Your photos are not deleted."
  tickets:
    - My payment failed. What happens now?
    - When will you try to charge my card again?
    - Will I lose my photos because my card was declined?
    - Why is my subscription paused after two declined payments?
    - How do I restart a subscription that was paused for non-payment?
    - The bank blocked your charge. Will you retry?
    - What if the second payment attempt fails too?
- category: billing
  passage: "Billing: Enter a discount code at checkout, before you pay. Only one code can be used per order. Codes cannot be added after payment."
  tickets:
    - Where do I enter my discount code?
    - Can I use two discount codes on one order?
    - I paid and forgot my code. Can you add it now?
    - How many coupons can I use at once?
    - I have a promo code. How do I use it?
    - Do I type the voucher before or after paying?
    - Can you give me a discount code?
- category: billing
  passage: "Billing: A second charge marked as pending is a temporary hold by your bank. It disappears within 7 days. If both charges remain after that, write to billing@printwren.example."
  tickets:
    - I was charged twice for one order!
    - What is this pending charge on my statement?
    - How long until the extra pending charge goes away?
    - It has been ten days and both charges are still there.
    - Who do I write to about a double charge?
    - My bank app shows two payments to you, one pending.
    - Do I have to do anything about the temporary hold on my card?
- category: account
  passage: "Account: To reset your password, choose Forgot password on the sign-in page. We email you a link that works for 60 minutes. A new password needs at least 12 characters."
  tickets:
    - I forgot my password.
    - How long is the password reset link valid?
    - How long must my password be?
    - My reset link from yesterday no longer works.
    - Why is my 8 character password refused?
    - How do I get a password reset email?
    - Can you just tell me what my password is?
- category: account
  passage: "Account: Change your email address under Settings > Profile. We send a confirmation link to the new address. The old address keeps working until you confirm."
  tickets:
    - How do I change my email address?
    - Which address gets the confirmation link when I change my email?
    - Can I still sign in with my old email before confirming the new one?
    - I am leaving my job and need my account on a personal email.
    - Where is the setting for my login email?
    - I typed a new email in my profile. What next?
    - There is a typo in my account email.
- category: account
  passage: "Account: Delete your account under Settings > Privacy. You can undo this within 14 days by signing in again. After 14 days your photos are erased and cannot be recovered."
  tickets:
    - How do I delete my account?
    - I deleted my account yesterday by mistake. Can I get it back?
    - What happens to my photos when I close my account?
    - I closed my account last year. Can you restore my photos?
    - How long do I have to change my mind after deleting my account?
    - Please remove me from your service for good.
    - How do I undo an account deletion?
- category: account
  passage: "Account: Turn on two-step sign-in under Settings > Security, using an authenticator app. Text messages are not supported. If you lose your phone, sign in with one of your 8 backup codes."
  tickets:
    - How do I turn on two-step sign-in?
    - Can I get my sign-in codes by text message?
    - I lost my phone and cannot get my sign-in code.
    - How many backup codes do I get?
    - What do I need to use two-factor login?
    - What are the backup codes for?
    - Does login work with an authenticator app?
- category: account
  passage: "Account: After 5 wrong passwords, an account is locked for 30 minutes. Support cannot unlock it sooner. Resetting your password unlocks it at once."
  tickets:
    - Why is my account locked?
    - How long does the account lock last?
    - Can support unlock my account right now?
    - How many password attempts do I get?
    - I'm locked out and can't wait. Is there a faster way in?
    - My child typed wrong passwords and now I can't sign in.
    - Will a password reset remove the lock?
- category: account
  passage: "Account: Invite up to 4 family members under Settings > Family. Each member has their own login. Members see only the albums that you share with them."
  tickets:
    - How do I add my partner to my account?
    - How many family members can I invite?
    - Will my family see all my photos?
    - Do family members have to use my password?
    - Can I add six relatives to my account?
    - Where do I send a family invitation?
    - Which albums can invited members see?
- category: account
  passage: "Account: To get a copy of your data, choose Export under Settings > Privacy. We email a link to a ZIP file within 24 hours. The link expires after 7 days."
  tickets:
    - How can I get a copy of all my account data?
    - How long does a data export take?
    - What format is the data export?
    - When does my export link expire?
    - I asked for my data an hour ago and have no email yet.
    - My export link from last month is dead.
    - How is my exported data sent to me?
- category: account
  passage: "Account: See every signed-in device under Settings > Security. Choose Sign out everywhere to end all sessions. If you see a device that you do not know, also change your password."
  tickets:
    - Where can I see which devices are signed in?
    - I left myself logged in on a library computer.
    - There is a phone on my account that I don't recognise.
    - How do I sign out of all devices?
    - I think someone else is using my account.
    - I sold my tablet while still signed in. What should I do?
    - What does Sign out everywhere do?
- category: delivery
  passage: "Delivery: Standard delivery takes 5 to 7 business days and costs $4. It is free for orders over $35. Express delivery takes 2 business days and costs $12."
  tickets:
    - How long does standard delivery take?
    - How much is express delivery?
    - When is shipping free?
    - I need my prints fast. What is the quickest option?
    - My basket is $20. What will standard shipping cost?
    - My basket is $50. Is standard shipping free?
    - Do you offer same-day delivery?
- category: delivery
  passage: "Delivery: We email a tracking link when your order ships. You can also find it under Orders. Tracking can take 24 hours to show the first update."
  tickets:
    - How do I track my parcel?
    - My tracking page has been empty since this morning.
    - When do I get a tracking link?
    - I deleted the shipping email. Where else is the tracking link?
    - How long until tracking shows something?
    - Where is my order?
    - Will you tell me when my prints ship?
- category: delivery
  passage: "Delivery: You can change the delivery address under Orders within 2 hours of ordering. After that, printing has started and the address cannot be changed."
  tickets:
    - I just ordered and used the wrong address!
    - How long do I have to change the delivery address?
    - I ordered yesterday. Can I change where it is sent?
    - Where do I edit the shipping address of an order?
    - Why is the address on my order locked?
    - I left out my flat number ten minutes ago.
    - Can I redirect a parcel that has already been printed?
- category: delivery
  passage: "Delivery: We deliver to the United States, Canada and the United Kingdom only. We do not deliver to PO boxes. Import duties are paid by the recipient."
  tickets:
    - Do you ship to Canada?
    - Which countries do you deliver to?
    - Can you send prints to Australia?
    - Can I use a PO box as my address?
    - Who pays the import duties?
    - I want to send a photo book to the United Kingdom.
    - Do you deliver to India?
- category: delivery
  passage: "Delivery: If your parcel arrives damaged, send a photo of it under Orders > Report a problem within 10 days. We reprint it for free. You do not need to return the damaged prints."
  tickets:
    - My prints arrived bent.
    - Do I have to send back damaged prints?
    - How long do I have to report a damaged parcel?
    - Does a reprint of a damaged order cost anything?
    - The box was soaked by rain and the book is ruined.
    - What proof do you need of shipping damage?
    - The frame was cracked when the courier handed it over.
- category: delivery
  passage: "Delivery: If nobody is home, the courier tries again on the next business day. After 2 failed attempts, the parcel waits at the nearest pickup point for 10 days. Bring photo ID to collect it."
  tickets:
    - What happens if I am not home for the delivery?
    - I missed the courier today. Will they come back?
    - How long does the pickup point keep my parcel?
    - What do I need to bring to collect my parcel?
    - I missed the delivery twice. Where is my parcel?
    - How many delivery attempts are made?
    - What are the opening hours of my pickup point?
- category: delivery
  passage: "Delivery: A parcel counts as lost when tracking has not changed for 8 days. Report it under Orders > Report a problem, and we send a free replacement by express delivery."
  tickets:
    - My tracking has not moved for two weeks.
    - When do you consider a parcel lost?
    - How do I report a lost parcel?
    - Do I pay for the replacement of a lost parcel?
    - Tracking has been stuck for 3 days. Is my parcel lost?
    - How is the replacement for a lost order shipped?
    - My order never arrived.
- category: delivery
  passage: "Delivery: Choose Gift at checkout to ship without a receipt in the box. You can add a gift message of up to 200 characters. Photo books and prints are shipped in separate parcels."
  tickets:
    - Can you ship my order without a receipt?
    - How long can a gift message be?
    - My prints were delivered but the photo book was not in the parcel.
    - How do I send an order as a gift?
    - Will my book and prints arrive in one box?
    - Can I put a note in the parcel for my mother?
    - Why did I get two parcels for one order?
- category: technical
  passage: "Technical help: Uploads must be JPEG, PNG or HEIC files of at most 50 MB. RAW files are not supported. Error E12 means that the file is too large."
  tickets:
    - What does error E12 mean?
    - Which file types can I upload?
    - My RAW files won't upload.
    - What is the largest file I can upload?
    - My 80 MB panorama fails to upload.
    - Does the uploader accept HEIC?
    - Can I upload a PNG file?
- category: technical
  passage: "Technical help: If the app crashes at start, update it to version 4.2 or later. If it still crashes, reinstall it. Reinstalling does not remove your uploaded photos."
  tickets:
    - The app crashes as soon as I open it.
    - Which app version fixes the crash at start?
    - I updated the app and it still crashes.
    - Will reinstalling the app delete my uploaded photos?
    - I am on version 3.9 and the app keeps closing.
    - The app shows the logo and then quits.
    - Is it safe to reinstall the app?
- category: technical
  passage: "Technical help: The editor works in Chrome, Firefox and Safari. Internet Explorer is not supported. If the editor shows a blank page, turn off your ad blocker and reload."
  tickets:
    - The editor is just a blank page.
    - Which browsers does the editor support?
    - Does the editor work in Internet Explorer?
    - Can I use Firefox to edit my book?
    - Could my ad blocker be breaking the editor?
    - I get a white screen when I click Edit.
    - Does the editor run in Safari?
- category: technical
  passage: "Technical help: A yellow triangle means that a photo's resolution is too low for the chosen size. Pick a smaller print size or upload the original file. You can still order, but the print may be blurry."
  tickets:
    - What is the yellow triangle on my photo?
    - How do I get rid of the low resolution warning?
    - Can I order a photo that shows the yellow warning?
    - What happens if I ignore the resolution warning?
    - The editor flags my picture when I pick poster size.
    - Would a smaller size fix the yellow triangle?
    - Photos saved from a chat app show a warning sign.
- category: technical
  passage: "Technical help: Automatic backup runs only on Wi-Fi unless you turn on Use mobile data in the app. It pauses when the battery is below 20%. Videos are not backed up."
  tickets:
    - Backup stops when I leave the house.
    - How do I make backup run on mobile data?
    - Why does backup pause when my battery is low?
    - My videos are missing from the backup.
    - At what battery level does backup stop?
    - Does backup need Wi-Fi?
    - My phone is at 10% and nothing is syncing.
- category: technical
  passage: "Technical help: The editor saves your project every 30 seconds. To recover an earlier version, open File > History. Versions are kept for 90 days."
  tickets:
    - How often does the editor save?
    - My browser froze. Did I lose my photo book?
    - How do I go back to an earlier version of my project?
    - How long are old versions kept?
    - I removed a page by accident this morning.
    - Can I recover a version from two years ago?
    - I can't find a save button in the editor.
- category: technical
  passage: "Technical help: The mobile app needs iOS 16 or Android 11 or later. There is no desktop app; on a computer, use the website. The app does not work offline."
  tickets:
    - Which iOS version does the app need?
    - Will the app run on Android 9?
    - Is there a desktop app for Windows?
    - Can I use the app without internet?
    - The app won't install on my old phone.
    - How do I use Printwren on my laptop?
    - Does the app work on Android 13?
- category: technical
  passage: "Technical help: If thumbnails are grey, clear the cache under Settings > Storage in the app. If photos appear sideways, open them in the editor and choose Rotate. Neither changes your original files."
  tickets:
    - All my thumbnails are grey squares.
    - My photos show up sideways.
    - Where do I clear the app's cache?
    - Does clearing the cache harm my originals?
    - How do I rotate a picture?
    - Previews don't load in the app, only grey boxes.
    - Will rotating change my original file?
